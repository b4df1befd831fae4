"""`rts reproduce`."""

from pathlib import Path

import click

from rts_arena.cli import options
from rts_arena.cli.output import print_json, print_notice, print_result
from rts_arena.cli.progress import open_progress_bar
from rts_arena.trainers.reproduce.experiments import create_jobs, select_jobs
from rts_arena.trainers.reproduce.report import select_median_checkpoints, write_report
from rts_arena.trainers.reproduce.runner import load_results, run_jobs
from rts_arena.workers.pool import MAX_WORKERS


@click.command()
@click.option("--quick", is_flag=True, help="Use one seed and shorter runs: about 12 minutes.")
@click.option(
    "--out",
    "directory_name",
    metavar="DIRECTORY",
    help="Output directory. Default: reproduced/full, or reproduced/quick with --quick.",
)
@click.option(
    "--only",
    "job_pattern",
    default="*",
    metavar="PATTERN",
    help="Run only the jobs that match this glob, such as `gadt.*` or `*.harvest.*`, and their "
    "dependencies.",
)
@click.option(
    "--workers",
    "worker_count",
    type=click.IntRange(1, MAX_WORKERS),
    default=2,
    metavar="N",
    help="Number of parallel jobs. Each uses one CPU core.",
)
@options.json_option
def run_experiments(
    quick: bool, directory_name: str | None, job_pattern: str, worker_count: int, as_json: bool
) -> None:
    """Rerun the published experiments, and tabulate the results beside the published values.

    This takes about 70 minutes on two cores. To resume an interrupted run, run the same command.
    """
    default_directory = Path("reproduced", "quick" if quick else "full")
    output_directory = Path(directory_name or default_directory).expanduser()
    all_jobs = create_jobs(quick)
    selected_jobs = select_jobs(all_jobs, job_pattern)
    if not selected_jobs:
        raise click.BadParameter(
            f"no job matches {job_pattern!r}; job names look like gadt.harvest.1.",
            param_hint="'--only'",
        )
    existing_results = load_results(output_directory, selected_jobs)
    pending_jobs = [job for job in selected_jobs if job.name not in existing_results]
    estimated_minutes = sum(job.estimated_minutes for job in pending_jobs) / worker_count
    print_notice(
        f"{len(pending_jobs)} of {len(selected_jobs)} jobs to run, "
        f"in about {estimated_minutes:.0f} minutes."
    )
    with open_progress_bar("reproducing") as update_progress:
        run_jobs(output_directory, selected_jobs, worker_count, update_progress)
    report_path = write_report(output_directory, all_jobs)
    if not as_json:
        print_result(f"Saved the tables and plots to {report_path}")
        return
    median_checkpoints = select_median_checkpoints(output_directory, all_jobs)
    print_json(
        {
            "page": str(report_path),
            "results": load_results(output_directory, all_jobs),
            "medians": {name: str(path) for name, path in sorted(median_checkpoints.items())},
        }
    )
