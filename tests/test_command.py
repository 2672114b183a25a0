"""The command as users run it, for one model of all rows."""

import gzip
import io
import json
import os
import pty
import re
import select
import signal
import subprocess
import time

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import sidelight as sl

X = [f"x_{i}" for i in range(6)]
COLUMNS = "--label label --features x_* --side c_*"
QUICK = "--pattern direct --procedure decoupled --encoder linear"


def walk(rows, labels, seed=0):
    """A hidden state that the inputs mix with noise, and that the side columns show."""
    rng = np.random.default_rng(seed)
    state = np.column_stack([np.sin(np.arange(rows) / 3), np.cos(np.arange(rows) / 7)])
    mixing = np.random.default_rng(99).normal(size=(6, 6))
    table = pd.DataFrame(np.column_stack([state, rng.normal(size=(rows, 4))]) @ mixing, columns=X).round(5)
    table[["c_0", "c_1"]] = state.round(5)
    table["action"] = np.append(np.diff(state[:, 0]), 0).round(5)
    table["reward"] = (state[:, 0] > 0.5).astype(int)
    table["id"] = [f"{row:04}" for row in range(rows)]
    table["run"], table["step"] = np.arange(rows) // 30, np.arange(rows) % 30
    table["truth"] = np.where(state[:, 0] > 0, "up", "down")
    table["label"] = table["truth"].where(rng.permutation(rows) < labels)
    return table


@pytest.fixture
def train(tmp_path):
    table = walk(240, 60)
    table.to_csv(tmp_path / "train.csv", index=False)
    return table


@pytest.fixture
def new(tmp_path):
    table = walk(100, 0, seed=1)
    table[["id", *reversed(X)]].to_csv(tmp_path / "new.csv", index=False)
    return table


@pytest.fixture
def model(sidelight, train, tmp_path):
    sidelight(f"fit train.csv {COLUMNS} {QUICK} -o model.safetensors")
    return tmp_path / "model.safetensors"


def frame(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"id": str})


def recipe(sidelight):
    return json.loads(sidelight("inspect model.safetensors --json").stdout)["recipe"]


def test_five_labels_a_digit_are_enough_for_pendigits(sidelight, read_data, tmp_path):
    digits = read_data("pendigits_writers").sample(frac=1, random_state=0)
    train, test = digits[:4000].copy(), digits[4000:]
    train["label"] = train["label"].where(train.groupby("label").cumcount() < 5)
    train.to_csv(tmp_path / "train.csv", index=False)
    test.filter(like="x_").to_csv(tmp_path / "test.csv", index=False)
    sidelight(f"fit train.csv {COLUMNS} -o model.safetensors")
    sidelight("predict model.safetensors test.csv -o predictions.csv")
    predicted = pd.read_csv(tmp_path / "predictions.csv")
    assert list(predicted) == ["prediction"]
    assert (predicted["prediction"].to_numpy() == test["label"].to_numpy()).mean() >= 0.85


def test_python_and_the_command_make_and_read_the_same_model(sidelight, model, train, new, tmp_path):
    own = sl.SideClassifier(pattern="direct", procedure="decoupled", encoder="linear", random_state=0)
    own.fit(train[X], train["label"], side=train[["c_0", "c_1"]]).save(tmp_path / "python.safetensors")
    for name in ("model", "python"):
        found = frame(sidelight(f"predict {name}.safetensors new.csv --id id --probabilities"))
        assert list(found) == ["id", "prediction", "probability_down", "probability_up"]
        assert list(found["id"]) == list(new["id"])
        np.testing.assert_allclose(found.iloc[:, 2:], own.predict_proba(new[X]), atol=1e-4)
    assert list(sl.load(model).predict(new[X])) == list(found["prediction"])
    assert (found["prediction"] == new["truth"]).mean() > 0.9


def test_the_exported_graph_predicts_the_same(sidelight, model, new, tmp_path):
    sidelight("export model.safetensors -o model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    kind = np.float64 if "double" in session.get_inputs()[0].type else np.float32
    (labels,) = session.run(["label"], {"X": new[X].to_numpy(kind)})
    assert list(labels) == list(frame(sidelight("predict model.safetensors new.csv"))["prediction"])


def test_every_format_gives_the_same_predictions(sidelight, model, new, tmp_path):
    text = (tmp_path / "new.csv").read_text()
    expected = sidelight("predict model.safetensors new.csv").stdout
    new.to_parquet(tmp_path / "new.parquet", row_group_size=7)
    new.to_csv(tmp_path / "german.csv", sep=";", decimal=",", encoding="utf-16")
    (tmp_path / "new.tsv.gz").write_bytes(gzip.compress(text.replace(",", "\t").encode()))
    for name in ("new.parquet", "german.csv", "new.tsv.gz"):
        assert sidelight(f"predict model.safetensors {name}").stdout == expected
    assert sidelight("predict model.safetensors -", input=text).stdout == expected
    sidelight("predict model.safetensors new.parquet -o out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").to_csv(index=False) == expected


def test_a_regressor_on_a_list_column_and_categories(sidelight, train, tmp_path):
    colour = np.where(np.arange(len(train)) % 2, "red", "blue")
    label = 10 * train["c_0"] + 5 * (colour == "red")
    table = pd.DataFrame({"embedding": list(train[X].to_numpy()), "colour": colour, "label": label})
    table.to_parquet(tmp_path / "train.parquet")
    table.assign(colour="green").to_parquet(tmp_path / "unseen.parquet")
    sidelight("fit train.parquet --label label --encoder linear -o model.safetensors")
    np.testing.assert_allclose(
        frame(sidelight("predict model.safetensors train.parquet"))["prediction"], label, atol=0.2
    )
    unseen = frame(sidelight("predict model.safetensors unseen.parquet"))["prediction"]
    np.testing.assert_allclose(unseen, 10 * train["c_0"] + 2.5, atol=0.2)


@pytest.mark.parametrize(
    "flags",
    [
        "direct:with_inputs --side c_*",
        "multi-task:clusters=8 --side c_* --procedure finetune --encoder dense:widths=32+8,dropout=0.1",
        "multi-view --side c_* --encoder kernel:landmarks=60",
        "multi-view-prediction --side c_* --procedure simultaneous --optimizer nesterov",
        "similarity:source=neighbours --side c_*",
        "slow-features --sequence run --time step",
        "distance --side c_* --groups run",
        "transformation --side action --sequence run",
        "irrelevance --side c_1",
        "slack --side c_*",
        "distillation:teacher=both --side c_*",
        "propagation --side c_*",
        "robotic-priors:action=action,reward=reward --sequence run",
    ],
    ids=lambda flags: re.split("[: ]", flags)[0],
)
def test_each_pattern_is_reached_by_flags(sidelight, train, new, flags):
    encoder = "" if "--encoder" in flags else "--encoder linear"
    sidelight(f"fit train.csv --label label --features x_* --pattern {flags} {encoder} -o model.safetensors")
    chosen = recipe(sidelight)
    members = (chosen["blend"] or {"members": [chosen]})["members"]
    assert {pattern["name"] for member in members for pattern in member["pattern"]} == {
        re.split("[: ]", flags)[0]
    }
    assert (frame(sidelight("predict model.safetensors new.csv"))["prediction"] == new["truth"]).mean() > 0.7


def test_each_pattern_gets_its_own_columns_weight_and_slice(sidelight, train):
    patterns = "--pattern direct:slice=0+2,weight=3 --pattern multi-task:columns=action+reward,slice=2+4"
    sidelight(
        f"fit train.csv {COLUMNS} {patterns} --encoder linear:width=4 --procedure decoupled "
        "-o model.safetensors"
    )
    found = [
        (one["name"], one["columns"], one["weight"], one["slice"]) for one in recipe(sidelight)["pattern"]
    ]
    assert found == [
        ("direct", ["c_0", "c_1"], 3, [0, 2]),
        ("multi-task", ["action", "reward"], None, [2, 4]),
    ]


def test_listed_pairs_teach_an_encoder_with_no_labels(sidelight, train, tmp_path):
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(train), size=(2, 1500))
    ids, truth = train["id"].to_numpy(), train["truth"].to_numpy()
    pairs = pd.DataFrame(
        {"first": ids[first], "second": ids[second], "similar": truth[first] == truth[second]}
    )
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    flags = "--pairs pairs.csv --row-id id --encoder linear:width=1 --encoder-only"
    sidelight(f"fit train.csv --features x_* {flags} -o model.safetensors")
    state = frame(sidelight("transform model.safetensors train.csv"))["representation_0"]
    assert abs(np.corrcoef(state, train["c_0"])[0, 1]) > 0.9
    assert "transform" in sidelight("predict model.safetensors train.csv", status=2).stderr


def test_costs_and_hierarchies_are_read_by_class_name(sidelight, train, tmp_path):
    (tmp_path / "costs.csv").write_text("true,down,up\nup,7,0\ndown,0,1\n")
    (tmp_path / "tree.csv").write_text("class,parent\nup,any\ndown,any\nany,\n")
    command = "fit train.csv --label label --features x_* --encoder linear -o model.safetensors"
    sidelight(f"{command} --costs costs.csv")
    (pattern,) = recipe(sidelight)["pattern"]
    assert (pattern["classes"], pattern["costs"]) == (["up", "down"], [[0, 7], [1, 0]])
    sidelight(f"{command} --pattern label-distance --hierarchy tree.csv")
    assert recipe(sidelight)["pattern"][0]["hierarchy"] == {"up": "any", "down": "any"}
    (tmp_path / "costs.csv").write_text("true,down,up\nup,7,0\ndown,,1\n")
    assert 'costs.csv, line 3, column "down"' in sidelight(f"{command} --costs costs.csv", status=1).stderr


def test_pixel_columns_become_images(sidelight, tmp_path):
    rng = np.random.default_rng(0)
    images, label = rng.normal(0, 0.1, (200, 6, 8)), np.arange(200) % 2
    images[label == 0, 2, :] += 1
    images[label == 1, :, 3] += 1
    pd.DataFrame(images.reshape(200, -1)).add_prefix("p").assign(label=label).to_csv(
        tmp_path / "t.csv", index=False
    )
    command = "fit t.csv --label label --encoder conv:filters=8,kernel=3 --epochs 15 -o model.safetensors"
    sidelight(f"{command} --image-shape 6x8")
    assert (sl.load(tmp_path / "model.safetensors").predict(images) == label).mean() > 0.95
    assert "48" in sidelight(f"{command} --image-shape 7x7", status=1).stderr


def test_inspect_counts_the_rows_that_a_model_retains(sidelight, model):
    assert "no training rows" in sidelight("inspect model.safetensors").stdout
    sidelight(
        f"fit train.csv {COLUMNS} --pattern direct --procedure decoupled --encoder kernel:landmarks=50 "
        "--retain-rows true -o kernel.safetensors"
    )
    assert "50 training rows as a kernel's centres" in sidelight("inspect kernel.safetensors").stdout
    sidelight(f"fit train.csv {COLUMNS} --encoder kernel --effort 0.2 -o none.safetensors")
    assert "no training rows" in sidelight("inspect none.safetensors").stdout


def test_the_recipe_and_any_thread_count_give_the_same_predictions(sidelight, train, new, tmp_path):
    for threads in (1, 3):
        sidelight(f"fit train.csv {COLUMNS} --effort 0.2 --n-jobs {threads} -o {threads}.safetensors")
    assert (tmp_path / "1.safetensors").read_bytes() == (tmp_path / "3.safetensors").read_bytes()
    sidelight(f"fit train.csv {COLUMNS} --recipe 1.safetensors -o again.safetensors")
    first, again = (sidelight(f"predict {name}.safetensors new.csv").stdout for name in ("1", "again"))
    assert first == again


@pytest.mark.parametrize(
    ("command", "status", "parts"),
    [
        ("fit train.csv --label lable -o m", 1, ['no column "lable"', '"label"']),
        ("fit train.csv --label label --features z_* -o m", 1, ['no column matches "z_*"']),
        ("fit train.csv --label label --features id -o m", 1, ['"id"', "nothing to learn from"]),
        ("fit train.csv --label label --features x_0,label -o m", 2, ["is the label"]),
        (f"fit train.csv {COLUMNS} --pattern multi-tusk -o m", 2, ["multi-task"]),
        (f"fit train.csv {COLUMNS} --effort 0 -o m", 2, ["effort"]),
        (f"fit train.csv {COLUMNS} -o train.csv", 2, ["write to another"]),
        (f"fit train.csv {COLUMNS} -o nowhere/m", 1, ["nowhere/m"]),
        ("fit absent.csv --label label -o m", 1, ["absent.csv"]),
        ("predict new.csv model.safetensors -o m", 1, ["new.csv", "model"]),
        ("predict model.safetensors stray.csv -o m", 1, ["stray.csv, line 52", '"x_3"', '"high"']),
        ("predict model.safetensors narrow.csv -o m", 1, ['no column "x_3"']),
        ("inspect cut.safetensors", 1, ["cut.safetensors"]),
    ],
)
def test_a_mistake_names_its_cause_and_writes_nothing(
    sidelight, model, new, tmp_path, command, status, parts
):
    new.assign(x_3=new["x_3"].astype(object).where(new.index != 50, "high")).to_csv(tmp_path / "stray.csv")
    new.drop(columns="x_3").to_csv(tmp_path / "narrow.csv")
    (tmp_path / "cut.safetensors").write_bytes(model.read_bytes()[:-9])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = sidelight(command, status=status)
    assert result.stdout == ""
    for part in parts:
        assert part in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_every_command_has_an_example_and_a_completion(sidelight):
    commands = re.findall(
        r"^  (\w+)  ", sidelight("--help").stdout.split("Commands:")[1].split("\n\n")[0], re.M
    )
    script = sidelight("completions bash").stdout
    assert {"fit", "predict", "assess", "export"} <= set(commands)
    for command in set(commands) - {"help"}:
        assert f"sidelight {command}" in sidelight(f"{command} --help").stdout.split("Example")[1]
        assert f"sidelight,{command})" in script


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_earlier_model(program, model, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    screen, terminal = pty.openpty()
    endless = f"fit train.csv {COLUMNS} --pattern multi-task --encoder dense --procedure simultaneous"
    endless += " --epochs 1000000"
    command = [program, *endless.split(), "-o", model.name]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        try:
            shown, deadline = b"", time.monotonic() + 60
            while b"%" not in shown:
                assert process.poll() is None, shown
                assert time.monotonic() < deadline, shown
                shown += os.read(screen, 4096) if select.select([screen], [], [], 0.1)[0] else b""
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)]
)
def test_a_signal_leaves_no_half_written_predictions(program, model, new, tmp_path, stop, status):
    before = set(tmp_path.iterdir())
    header, rows = (tmp_path / "new.csv").read_bytes().split(b"\n", 1)
    command = [program, "predict", model.name, "-", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, bufsize=0) as process:
        # Once a pipe has taken this much, the first rows have been predicted and written.
        process.stdin.write(header + b"\n" + rows * 1500)
        process.send_signal(stop)
        assert process.wait(30) == status
    assert set(tmp_path.iterdir()) == before


def test_dates_that_became_serial_numbers_are_read_as_those_dates(sidelight, train, tmp_path):
    days = np.arange(len(train))
    train.assign(x_day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).to_csv(
        tmp_path / "dates.csv", index=False
    )
    train.assign(x_day=45292 + days).to_csv(tmp_path / "serials.csv", index=False)
    sidelight(f"fit dates.csv {COLUMNS} {QUICK} -o model")
    train.assign(x_day=19723 + days).to_csv(tmp_path / "days.csv", index=False)
    dates, serials, counted = (
        sidelight(f"predict model {name}.csv --probabilities") for name in ("dates", "serials", "days")
    )
    assert dates.stdout == serials.stdout == counted.stdout
    assert '"x_day" are far from' in serials.stderr
    assert "far from" not in dates.stderr + counted.stderr
    sidelight(f"fit serials.csv {COLUMNS} {QUICK} --numeric x_day -o model")
    dates, serials = (sidelight(f"predict model {name}.csv --probabilities") for name in ("dates", "serials"))
    assert dates.stdout == serials.stdout


def test_names_that_differ_only_in_letter_case_are_refused_until_a_flag_settles_them(
    sidelight, train, tmp_path
):
    train.assign(x_town=np.resize(["Leeds", "York", "leeds"], len(train))).to_csv(
        tmp_path / "towns.csv", index=False
    )
    for flags in (f"{COLUMNS} {QUICK}", "--label label --features x_0 --task x_town --encoder linear"):
        message = sidelight(f"fit towns.csv {flags} -o model", status=1).stderr
        assert 'line 4, column "x_town": "Leeds" and "leeds"' in message
        sidelight(f"fit towns.csv {flags} --case sensitive -o model")
    sidelight(f"fit towns.csv {COLUMNS} {QUICK} --case insensitive -o model")
