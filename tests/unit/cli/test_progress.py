from rts_arena.cli.progress import LOG_INTERVAL_S, open_progress_log


def test_open_progress_log_prints_once_per_interval(capsys):
    time_s = 0.0
    with open_progress_log("playing", clock=lambda: time_s) as log_progress:
        log_progress(0.1, "too early")
        time_s += LOG_INTERVAL_S + 1
        log_progress(0.5, "due")
        log_progress(0.6, "too early")
    assert capsys.readouterr().err == "playing: 50%, due\n"


def test_open_progress_log_redirects_stdout(capsys):
    with open_progress_log("playing"):
        print("from a bot")
    output = capsys.readouterr()
    assert output.out == ""
    assert output.err == "from a bot\n"
