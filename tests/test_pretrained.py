"""Models on pretrained encoders: what they learn, what they embed, and what they store and say."""

import io
import json
import pickle
import shutil
import signal
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import sidelight as sl
from sidelight import _native
from sidelight._job import job
from tiny_encoders import TOPICS, photos, texts

E5 = "intfloat/e5-small-v2"
FIXTURES = Path(__file__).parent / "fixtures" / "pretrained"


def first(labels, count):
    return pd.Series(labels).where(np.arange(len(labels)) < count)


def made_by(work):
    before = _native.embeddings_made()
    work()
    return _native.embeddings_made() - before


@pytest.fixture(scope="module")
def news(data_folder, on_hub):
    """Headlines to train on, their topics, and those to test on."""
    on_hub(E5)
    table = pd.read_csv(data_folder / "pretrained" / "news_headlines.csv.gz").sample(900, random_state=0)
    return table[:600].reset_index(drop=True), table[600:]


def test_two_labels_a_class_gain_from_the_names_and_from_the_unlabelled_rows(news):
    train, test = news
    new, embedded = (_native.embed(E5, list(own.x_text), job(None, None, False)) for own in (test, train))

    def scores(draw):
        is_labelled = train.groupby("label").cumcount() // 2 == draw
        few = train[is_labelled]

        def score(rows, labels, rename=str):
            model = sl.SideClassifier(pretrained=True).fit(rows[["x_text"]], labels)
            return model.score(test[["x_text"]], test.label.map(rename))

        code = {name: f"class_{at}" for at, name in enumerate(sorted(set(train.label)))}.get
        probe = LogisticRegression(C=10).fit(embedded[is_labelled], few.label)
        return {
            "probe": probe.score(new, test.label),
            "codes": score(few, few.label.map(code), code),
            "names": score(few, few.label),
            "all": score(train, train.label.where(is_labelled)),
        }

    mean = pd.DataFrame(map(scores, range(5))).mean()
    assert mean["codes"] > mean["probe"] - 0.04
    assert mean["names"] > mean["codes"] + 0.04
    assert mean["all"] > max(mean["names"] + 0.04, mean["probe"] + 0.15)


@pytest.mark.parametrize(("count", "has_unlabelled"), [(1, False), (2, False), (1, True), (2, True)])
def test_a_handful_of_labels_give_neither_flat_nor_wild_probabilities(news, count, has_unlabelled):
    train, test = news
    losses = []
    for draw in range(12):
        is_labelled = train.groupby("label").cumcount() // count == draw
        rows = train if has_unlabelled else train[is_labelled]
        model = sl.SideClassifier(pretrained=True).fit(rows[["x_text"]], rows.label.where(is_labelled))
        losses.append(log_loss(test.label, model.predict_proba(test[["x_text"]])))
    # Even odds lose 1.39.
    assert max(losses) < 1.3


def test_columns_of_noise_do_not_drown_the_text(news):
    train, test = news
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 30))).add_prefix("noise_")
    X = pd.concat([train, test], ignore_index=True)[["x_text"]].join(noise)
    y = train.label.where(train.groupby("label").cumcount() < 5)
    alone, beside = (
        sl.SideClassifier(pretrained=True).fit(own[:600], y).score(own[600:], test.label)
        for own in (X[["x_text"]], X)
    )
    assert beside > alone - 0.04


def test_twelve_bits_in_files_of_sixteen_are_read_as_the_full_range(tiny, tmp_path):
    X, y = photos(tmp_path, 30)

    def chances(factor):
        paths = [f"{path}-{factor}.tiff" for path in X.photo]
        for source, path in zip(X.photo, paths, strict=True):
            Image.fromarray(np.asarray(Image.open(source))[..., 0].astype(np.uint16) * factor).save(path)
        rows = X.assign(photo=paths)
        return (
            sl.SideClassifier(pretrained=tiny["photo"], learner="logistic").fit(rows, y).predict_proba(rows)
        )

    np.testing.assert_allclose(chances(16), chances(256), atol=0.01)


def test_the_refit_that_an_update_suggests_keeps_the_encoder(tiny):
    X, y = texts(90)
    model = pickle.loads(pickle.dumps(sl.SideClassifier(pretrained=tiny["note"]).fit(X, first(y, 9))))
    with pytest.warns(sl.SidelightWarning, match=f"--features note --pretrained '?{tiny['note']}'? -o"):
        model.partial_fit(X, first(y, 20))


def test_names_that_mislead_are_overruled(news):
    train, test = news
    names = sorted(set(train.label))
    wrong = dict(zip(names, np.roll(names, 1), strict=True))
    few = train[train.groupby("label").cumcount() < 10]
    misled, plain = (
        sl.SideClassifier(pretrained=True)
        .fit(few[["x_text"]], few.label.map(rename))
        .score(test[["x_text"]], test.label.map(rename))
        for rename in (wrong, names.index)
    )
    assert misled > plain - 0.02


def test_n_grams_win_where_the_encoder_knows_no_word(tiny):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = texts(400)[0] + np.array([f" {('zxqv', 'kwpj')[own]} {rng.integers(99)}" for own in y])[:, None]
    model = sl.SideClassifier(pretrained=tiny["note"]).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.98


def test_other_columns_keep_their_trees_beside_an_embedding(tiny):
    rng = np.random.default_rng(0)
    X = texts(700)[0].assign(a=rng.normal(size=700), b=rng.normal(size=700))
    y = np.sign(X.a) * np.sign(X.b)
    model = sl.SideRegressor(pretrained=tiny["note"]).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.8
    why = model.explain(X[300:305])
    np.testing.assert_allclose(why.base + why.values.sum(1), model.predict(X[300:305]), atol=1e-3)


@pytest.mark.parametrize("estimator", [sl.SideClassifier, sl.TaskClassifier])
def test_text_and_photos_with_gaps_survive_a_file_without_the_encoders(tiny, tmp_path, estimator):
    folders = {name: shutil.copytree(own, tmp_path / name) for name, own in tiny.items()}
    X, y = photos(tmp_path, 90, ending="webp")
    X = X.join(texts(90)[0]).mask(np.random.default_rng(0).random((90, 2)) < 0.1)
    task = {"task": np.arange(90) // 15} if estimator is sl.TaskClassifier else {}
    model = estimator(pretrained=folders, retain_rows=True).fit(X, first(y, 30), **task)
    assert model.column_types_ == {"photo": "image", "note": "text"}
    assert model.score(X, y, **task) > 0.9
    assert (
        clone(model).set_params(n_jobs=1).fit(X, first(y, 30), **task).predict(X, **task)
        == model.predict(X, **task)
    ).all()

    model.save(tmp_path / "model")
    for folder in folders.values():
        shutil.rmtree(folder)
    for loaded in (sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(loaded.predict_proba(X, **task), model.predict_proba(X, **task))
        assert {name: str(own) for name, own in loaded.pretrained.items()} == {
            name: str(own) for name, own in folders.items()
        }
        assert loaded.partial_fit(X, y, **task).score(X, y, **task) > 0.9


def test_a_file_holds_each_encoder_once(tiny, tmp_path):
    X, y = texts(60)
    targets = pd.DataFrame({topic: y == topic for topic in TOPICS})
    model = sl.SideClassifier(pretrained=tiny["note"]).fit(X.assign(title=X.note[::-1].to_numpy()), targets)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes().count(b"BertNormalizer") == 1
    assert (
        sl.load(tmp_path / "model").predict(X.assign(title="rain")) == model.predict(X.assign(title="rain"))
    ).all()


def fixture_rows(folder):
    return photos(folder, 30)[0].join(texts(30)[0])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_model_of_each_format_answers_as_it_did(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(sl.load(path).predict_proba(fixture_rows(tmp_path)), expected, atol=2e-3)


def test_a_file_with_a_wrong_number_in_it_is_refused_or_works(tmp_path):
    from safetensors.numpy import load_file, save_file

    X, tensors = fixture_rows(tmp_path)[:2], load_file(FIXTURES / "format-3.safetensors")
    order = ["manifest", *map(str, range(len(tensors) - 2))]
    refused = 0
    for name in order:
        text = tensors[name].tobytes()
        for key in (b'"heads":', b'"patch":', b'"side":', b'"shorter_edge":', b'"rows":', b'"columns":'):
            start = text.find(key) + len(key)
            for number in (b"0", b"7", b"99999") if key in text else ():
                rest = text[start:].lstrip(b"0123456789")
                changed = tensors | {name: np.frombuffer(text[:start] + number + rest, np.uint8)}
                total = zlib.crc32(b"".join(changed[own].tobytes() for own in order))
                changed["checksum"] = np.array([total], np.uint32)
                save_file(changed, tmp_path / "changed", {"sidelight_format": "3"})
                try:
                    assert np.isfinite(sl.load(tmp_path / "changed").predict_proba(X)).all()
                except ValueError as error:
                    refused += "checksum" not in str(error)
    assert refused > 20


def test_each_text_is_embedded_once_over_rounds_and_an_assessment(tiny):
    X, y = texts(300, seed=11)
    side = pd.DataFrame({"reply": texts(300, seed=12)[0].note})
    model = sl.SideClassifier(pretrained=tiny["note"])

    def job():
        labels = pd.Series([None] * 300, dtype=object)
        for _ in range(2):
            rows = sl.select_rows(X, 15, y=labels, side=side, estimator=model).rows
            labels[rows] = y[rows]
        sl.assess(model, X, labels, side=side)
        assert model.fit(X, labels, side=side).score(X, y) > 0.9

    assert 590 <= made_by(job) <= 600 + len(TOPICS)


@pytest.mark.parametrize("has_tasks", [False, True])
def test_a_fit_embeds_only_the_rows_that_it_uses(tiny, has_tasks):
    X, y = texts(12_000, seed=20 + has_tasks)
    task = {"task": np.arange(12_000) % 2} if has_tasks else {}
    model = (sl.TaskClassifier if has_tasks else sl.SideClassifier)(pretrained=tiny["note"], effort=0.2)
    assert 2000 < made_by(lambda: model.fit(X, first(y, 60), **task)) < 5200
    assert model.score(X[-200:], y[-200:], **{name: own[-200:] for name, own in task.items()}) > 0.9


def test_embedding_shows_progress_and_stops_on_ctrl_c(tiny, monkeypatch):
    model = sl.SideClassifier(pretrained=tiny["note"]).fit(*texts(30)).set_params(verbose=True, n_jobs=1)
    X = texts(30_000, seed=30)[0] * 12

    class Interrupting(io.StringIO):
        def write(self, text):
            if text.startswith("embedding: "):
                signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "stderr", Interrupting())
    made = _native.embeddings_made()
    with pytest.raises(KeyboardInterrupt):
        model.predict(X)
    assert _native.embeddings_made() - made < 15_000


def test_rows_and_tasks_are_chosen_by_meaning(on_hub):
    kinds = [
        ["the oven heats {} trays of dough", "we boiled pasta for {} guests"],
        ["our striker scored {} goals", "that referee showed {} yellow cards"],
        ["heavy rain lasted {} hours", "frost covered {} fields at dawn"],
    ]
    notes = [f"{form.format(at)} on day {at % 7}" for kind in kinds for form in kind for at in range(20)]
    X, task = pd.DataFrame({"note": notes}), np.arange(120) // 20
    options = {"pretrained": {"note": on_hub(E5)}}
    assert sorted(task[sl.select_rows(X, 6, **options).rows]) == list(range(6))
    assert sorted(sl.select_tasks(X, task, 3, labels_per_task=5, **options).tasks // 2) == [0, 1, 2]
    assert made_by(lambda: sl.discrepancy(X + "!", task, **options)) == 120


def test_check_and_novelty_see_other_texts(news, data_folder):
    train, test = news
    model = sl.SideClassifier(pretrained=True).fit(train[["x_text"]], first(train.label, 40))
    questions = pd.read_csv(data_folder / "pretrained" / "banking_intents.csv.gz")[["x_text"]][:100]
    assert model.check(test[["x_text"]]).ok
    assert 0.04 < np.mean(model.novelty(test[["x_text"]]) > 0.9) < 0.18
    assert model.check(questions).matters
    for start in range(0, 120, 12):
        few = train[start : start + 12]
        assert sl.SideClassifier(pretrained=True).fit(few[["x_text"]], few.label).check(test[["x_text"]]).ok
    on_questions = sl.SideClassifier(pretrained=True).fit(questions, np.arange(100) % 2)
    assert np.median(on_questions.novelty(test[["x_text"]])) > 0.95
    assert "differ on the whole" in str(model.check(test[test.label == "sports"][["x_text"]]))


@pytest.mark.filterwarnings("ignore:.*labels are few")
@pytest.mark.parametrize("is_pretrained", [False, True])
def test_a_word_s_effect_is_the_change_without_it(tiny, is_pretrained):
    X, y = texts(90)
    X = X.assign(size=np.arange(90.0) % 7)[["size", "note"]]
    task = np.arange(90) // 30
    model = sl.TaskClassifier(pretrained=is_pretrained and tiny["note"]).fit(X, y, task=task)
    rows = pd.DataFrame(
        {"size": 1.0, "note": ["a goal", "the Rain, the rain today", "the , the  today", None]}
    )
    words = model.explain(rows, task=[0, 2, 2, 2]).words
    chance = model.predict_proba(rows, task=[2] * 4)[1:3, list(model.classes_).index("weather")]
    assert list(words(1)["note"]) in (["Rain", "the", "today"], ["Rain", "today", "the"])
    assert words(1)["note"]["Rain"] == pytest.approx(-np.diff(np.log(chance / (1 - chance)))[0], abs=0.02)
    assert words(-1) == {}


def test_the_report_shows_each_class_s_words(tiny, tmp_path):
    model = sl.SideClassifier(pretrained=tiny["note"]).fit(*texts(150))
    model.save_report(tmp_path / "report.html")
    card = (tmp_path / "report.html").read_text().partition("Words behind the predictions, in note")[2]
    for topic, own in TOPICS.items():
        shown = card.partition(f"{topic}</td><td>")[2].partition("<")[0].split(", ")
        assert len(set(shown) & set(own.split())) >= 6


def test_the_command_takes_the_switch(tiny, tmp_path, sidelight):
    X, y = photos(tmp_path, 60)
    X = X.join(texts(60)[0])
    X.assign(label=first(y, 12), shop=np.arange(60) // 10).to_csv(tmp_path / "rows.csv", index=False)
    flags = " ".join(f"--pretrained {column}={folder}" for column, folder in tiny.items())
    sidelight(f"fit rows.csv --label label --ignore shop {flags} -o model")
    answers = pd.read_csv(io.StringIO(sidelight("predict model rows.csv --words --novelty").stdout))
    model = sl.SideClassifier(pretrained=tiny).fit(X, first(y, 12))
    assert list(answers.prediction) == list(model.predict(X))
    np.testing.assert_allclose(answers.novelty, model.novelty(X))
    assert answers.words[0].startswith(next(iter(model.explain(X).words(0)["note"])) + " (")
    for choice in ("--ignore shop", "--task shop"):
        assert "embedding" in sidelight(f"select rows.csv --ignore label {choice} -k 2 -v {flags}").stderr
    assert "put the table before" in sidelight("fit --pretrained rows.csv -o model", status=2).stderr


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda tiny: {"notes": tiny["note"]}, 'names "notes", which is no column'),
        (lambda tiny: {"note": tiny["photo"]}, 'column "note" has the type "text"'),
        (lambda tiny: {"size": tiny["note"]}, 'column "size" has the type "number"'),
        (lambda tiny: ["note"], "use True, False"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(tiny, choose, message):
    X, y = texts(30)
    with pytest.raises((ValueError, TypeError), match=message):
        sl.SideClassifier(pretrained=choose(tiny)).fit(X.assign(size=np.arange(30.0) % 7), y)


def test_what_the_encoder_does_not_read_is_said(tiny):
    X, y = texts(120)
    with pytest.warns(sl.SidelightWarning, match="pretrained has no effect"):
        sl.SideClassifier(pretrained=tiny["photo"]).fit(X, y)
    X.loc[0, "note"] = "rain " * 9000
    with pytest.warns(sl.SidelightWarning, match='"note" have more than 8192 tokens'):
        sl.SideClassifier(pretrained=tiny["note"]).fit(X, y)


@pytest.mark.parametrize("has_tasks", [False, True])
def test_few_labels_without_the_switch_name_it(tmp_path, has_tasks):
    def fit(X, y):
        if has_tasks:
            return sl.TaskClassifier().fit(X, y, task=np.arange(len(y)) % 2)
        return sl.SideClassifier(effort=0.1).fit(X, y)

    X, y = texts(120)
    with pytest.warns(
        sl.SidelightWarning, match='12 labels are few for the text of column "note"; pretrained='
    ):
        fit(X, first(y, 12))
    with pytest.warns(sl.SidelightWarning, match="no better than chance; pretrained="):
        fit(X, np.arange(120) // 4)
    with pytest.warns(sl.SidelightWarning, match='images of column "photo"; pretrained='):
        fit(*photos(tmp_path, 12, (8, 8)))
    with warnings.catch_warnings(action="error"):
        fit(X, y)


if __name__ == "__main__":
    # `python tests/test_pretrained.py VERSION` writes the fixture of a new format.
    import contextlib
    import tempfile

    import tiny_encoders

    path = FIXTURES.resolve() / f"format-{sys.argv[1]}.safetensors"
    assert not path.exists()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        tiny_encoders.text_encoder(Path("text"))
        tiny_encoders.image_encoder(Path("images"))
        X = fixture_rows(Path())
        model = sl.SideClassifier(pretrained={"note": "text", "photo": "images"}).fit(
            X, first(texts(30)[1], 9)
        )
        model.save(path)
        path.with_suffix(".json").write_text(json.dumps(model.predict_proba(X).round(5).tolist()) + "\n")
