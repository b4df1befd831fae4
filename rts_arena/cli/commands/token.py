"""`rts token`: access tokens for entrants, the people or teams that use this machine's arena."""

import click

from rts_arena.cli import options
from rts_arena.cli.output import (
    format_timestamp,
    print_json,
    print_notice,
    print_result,
    print_table,
)
from rts_arena.league.store import tokens
from rts_arena.league.store.database import Store

_entrant_argument = click.argument(
    "entrant", help="Name of the person or team that uses the token."
)


@click.command()
@_entrant_argument
def issue_token(entrant: str) -> None:
    """Print a new access token for an entrant. It replaces the entrant's previous token."""
    with Store() as store:
        print_result(tokens.issue_token(store, entrant))
    print_notice(f"The token is shown only once. {entrant} passes it in RTS_TOKEN or with --token.")


@click.command()
@_entrant_argument
def revoke_token(entrant: str) -> None:
    """Revoke an entrant's access token. The entrant's agents and games are kept."""
    with Store() as store:
        tokens.revoke_token(store, entrant)
    print_result(f"Revoked the token of {entrant}.")


@click.command()
@options.json_option
def list_entrants(as_json: bool) -> None:
    """List the entrants that were issued a token."""
    with Store() as store:
        records = tokens.list_tokens(store)
    if as_json:
        print_json({"entrants": [record._asdict() for record in records]})
        return
    rows = [
        [record.entrant, format_timestamp(record.issued_at), "revoked" if record.revoked else ""]
        for record in records
    ]
    print_table([["entrant", "issued", ""], *rows], text_column_count=3)
