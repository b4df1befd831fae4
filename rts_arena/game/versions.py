"""The format and rules versions that every stored file has in its header."""

from pydantic import BaseModel

from rts_arena.common.errors import UserError
from rts_arena.game.rules import RULES_VERSION


class VersionHeader(BaseModel):
    format_version: int
    rules_version: int = RULES_VERSION

    @staticmethod
    def check_supported(header_json: str | bytes, max_format_version: int, file_name: str) -> None:
        """Raise `UserError` if a version in `header_json` is newer than this release supports.

        Only the versions are parsed, because a newer format may have changed the other fields.
        `file_name` identifies the file in the error message.
        """
        header = VersionHeader.model_validate_json(header_json)
        for field_name, version, max_version in (
            ("format_version", header.format_version, max_format_version),
            ("rules_version", header.rules_version, RULES_VERSION),
        ):
            if version > max_version:
                raise UserError(
                    f"{file_name} was written by a newer version ({field_name} is {version}, "
                    f"expected at most {max_version}); upgrade rts-arena",
                    value=version,
                    source_name=file_name,
                )
