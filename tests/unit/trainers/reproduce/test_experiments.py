import pytest

from rts_arena.trainers.reproduce.experiments import create_jobs, select_jobs


@pytest.mark.parametrize(("quick", "max_minutes"), [(True, 15), (False, 300)])
def test_create_jobs_fits_time_limits_on_two_cores(quick, max_minutes):
    jobs, core_count = create_jobs(quick), 2
    assert sum(job.estimated_minutes for job in jobs) / core_count < max_minutes
    for job in jobs:
        assert job.settings.get("minutes", 0) <= (3 if job.scenario == "cartpole" else 10)


@pytest.mark.parametrize("quick", [True, False])
def test_create_jobs_lists_each_job_once_after_its_dependencies(quick):
    earlier_names = set()
    for job in create_jobs(quick):
        assert job.name not in earlier_names
        assert earlier_names.issuperset(job.dependencies)
        earlier_names.add(job.name)


def test_select_jobs_includes_transitive_dependencies():
    jobs = select_jobs(create_jobs(quick=True), "dt.simple1v1.*")
    assert [job.group for job in jobs] == ["ddqn", "data-pretrained", "dt"]
