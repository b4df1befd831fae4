import json
from pathlib import Path
from typing import NamedTuple

import pytest

from rts_arena.common.errors import UserError
from rts_arena.trainers.reproduce.experiments import create_jobs, select_jobs
from rts_arena.trainers.reproduce.report import select_median_checkpoints, write_report
from rts_arena.trainers.reproduce.runner import load_results, run_jobs


class ResumedRun(NamedTuple):
    directory: Path
    first_result: str
    """The first job's result file, before the run was resumed."""
    progress_reports: list
    """The arguments of each `on_progress` call in the resumed run."""


def create_short_jobs():
    """Return jobs that train DDQN, record its games, and train a Decision Transformer on them."""
    ddqn_job, recording_job, dt_job = jobs = select_jobs(create_jobs(quick=True), "dt.simple1v1.*")
    ddqn_job.settings["steps"] = dt_job.settings["steps"] = 3000
    recording_job.settings["game_count"] = 50
    return jobs


@pytest.fixture(scope="module")
def resumed_run(tmp_path_factory):
    directory, progress_reports = tmp_path_factory.mktemp("results"), []
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("RTS_HOME", str(tmp_path_factory.mktemp("home")))
        run_jobs(
            directory, create_short_jobs()[:1], worker_count=2, on_progress=lambda *report: None
        )
        first_result = (directory / "ddqn.simple1v1.1.json").read_text()
        run_jobs(
            directory,
            create_short_jobs(),
            worker_count=2,
            on_progress=lambda *report: progress_reports.append(report),
        )
    return ResumedRun(directory, first_result, progress_reports)


@pytest.mark.slow
def test_run_jobs_skips_finished_job(resumed_run):
    assert (resumed_run.directory / "ddqn.simple1v1.1.json").read_text() == resumed_run.first_result


@pytest.mark.slow
def test_run_jobs_starts_job_after_its_dependency(resumed_run):
    fractions, running_names = zip(*resumed_run.progress_reports, strict=True)
    assert list(filter(None, running_names)) == ["data-pretrained.simple1v1.1", "dt.simple1v1.1"]
    assert fractions[-1] == 1


@pytest.mark.slow
def test_load_results_invalidates_dependents_of_changed_job(resumed_run):
    jobs = create_short_jobs()
    assert list(load_results(resumed_run.directory, jobs)) == [job.name for job in jobs]
    jobs[0].settings["steps"] = 4000
    assert load_results(resumed_run.directory, jobs) == {}


@pytest.mark.slow
def test_write_report_shows_reproduced_and_published_results(resumed_run):
    result = json.loads((resumed_run.directory / "dt.simple1v1.1.json").read_text())
    page = write_report(resumed_run.directory, create_short_jobs()).read_text()
    assert f"| **dt** | {result['mean_return']:.1f} ± {result['stderr']:.1f} | not run |" in page
    assert "| dt, thesis | 46.12 | 64.04 |" in page
    assert (resumed_run.directory / "curves.png").exists()


@pytest.mark.slow
def test_select_median_checkpoints_returns_existing_file(resumed_run):
    checkpoints = select_median_checkpoints(resumed_run.directory, create_short_jobs())
    assert checkpoints["dt-simple1v1"].exists()


def test_run_jobs_rejects_directory_with_other_files(tmp_path):
    (tmp_path / "builder.yaml").write_text("user's file")
    with pytest.raises(UserError) as error_info:
        run_jobs(tmp_path, jobs=[], worker_count=1, on_progress=print)
    assert error_info.value.value == tmp_path
    assert (tmp_path / "builder.yaml").read_text() == "user's file"
