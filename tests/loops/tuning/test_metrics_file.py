"""Results that a trial writes to a file."""

from pathlib import Path

import pytest
from tuning_helpers import LINE, SQUARE_FILE, in_memory, script, trials_of

import acquire
from acquire.loops.tuning.runner.metrics_file import MetricsFile
from acquire.loops.tuning.runner.parse_output import OutputParser


def read(name, content, target="loss", pattern=None):
    metrics, output = MetricsFile(pattern or name, "."), OutputParser([target], takes_bare_number=True)
    output.read_line(f"{target}=9")
    if content is not None:
        Path(name).write_text(content)
    return metrics.read_into(output, [target]) or output.finish() or output.results[target], list(output.curve)


@pytest.mark.parametrize(
    ("name", "content", "steps"),
    [
        ("m.json", '\ufeff{\n "Loss": 0.31, "note": "fine", "epoch": 3}', []),
        ("m.json", '{"test": {"loss": "0.31"}}', []),
        ("m.json", '{"loss": [0.5, 0.31], "lr": [1, 2]}', [1, 2]),
        ("m.json", '{"log_history": [{"loss": 0.5, "step": 10}, {"loss": 0.31, "step": 20}, {"step": 20}]}', [10, 20]),
        ("m.jsonl", '{"epoch": 1, "loss": 0.5}\n\n{"epoch": 2, "loss": 0.31}\n', [1, 2]),
        ("m.csv", "epoch,train,loss\n0,1,\n0,,0.5\n1,,0.31\n1,2,\n", [0, 1]),
        ("m.csv", "loss;n\n0,31;5\n", []),
        ("m.csv", "loss\n0.31\n", []),
        ("m.csv", "metric,value\naccuracy,0.9\nloss,0.31\n", []),
        ("m.csv", "loss,0.31\naccuracy,0.9\n", []),
    ],
)
def test_the_files_that_scripts_write(name, content, steps):
    assert read(name, content) == (0.31, steps)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"loss": ', "cannot be read"),
        ('{"train": {"loss": 1}, "test": {"loss": 2}}', "no number for loss, only train.loss, test.loss"),
        ('{"loss": null}', "no number for loss"),
        ('{"loss": NaN}', "loss was nan"),
    ],
)
def test_a_file_with_no_result_fails_its_trial(content, cause):
    assert cause in read("m.json", content)[0]


def test_what_an_earlier_trial_wrote_is_never_read():
    Path("m.csv").write_text(earlier := "epoch,loss\n1,0.2\n2,0.1\n")
    assert read("m.csv", None)[0] == "it did not write m.csv"
    assert read("m.csv", earlier + "1,0.5\n2,0.31\n") == (0.31, [1, 2])
    assert read("m2.csv", "loss\n0.4\n", pattern="m*.csv")[0] == 0.4


def test_workers_each_write_a_file_of_their_own(cli):
    Path("s.yaml").write_text(SQUARE_FILE)
    command = script(
        "assert sys.argv[1] == os.environ['ACQUIRE_METRICS']\njson.dump({'loss': p['x']}, open(sys.argv[1], 'w'))"
    )
    flags = ["tune", "s.yaml", "--workers", 2, "--budget", 3, "--strategy", "random", "--time", "1h", "--metrics"]
    assert "Put {id} in its name" in cli(*flags, "m.json", "--", *command).err and not acquire.campaigns()
    assert cli(*flags, "m{id}.json", "--", *command, "m{id}.json").status == 0
    assert [t["answer"]["loss"] == t["parameters"]["x"] for t in trials_of(acquire.resume())] == [True] * 3
    with pytest.raises(acquire.InputError, match="Give the command"):
        in_memory(LINE, objective=dict, metrics="m.json")


def test_a_cost_on_a_line_of_its_own_is_kept():
    output = OutputParser(["loss"], takes_bare_number=True)
    output.read_line("loss=1")
    output.read_line("cost=12")
    assert output.results == {"loss": 1, "cost": 12}
