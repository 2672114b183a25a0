"""Embeddings against those of the transformers library, and folders that cannot be used."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

import tiny_encoders
from sidelight import _native
from sidelight._job import job

SENTENCES = [
    "Where is my card? I ordered it two weeks ago.",
    "Café déjà vu: naïve ÉLAN, 12.5% off!!! 🙂",
    "東京は雨です。 Привет, мир. مرحبا",
    "a\ttab,\na line break, [SEP] and a zero\u200bwidth space",
    "?",
]


def embed(name, cells, threads=None):
    return _native.embed(str(name), list(cells), job(None, threads, False))


def unit(vectors):
    vectors = np.asarray(vectors)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def states(torch, model, tokens):
    return model(input_ids=torch.tensor([tokens])).last_hidden_state[0].detach().numpy()


def class_token(torch, model, photo, settings):
    pixels = (np.asarray(photo) / 255 - settings["image_mean"]) / settings["image_std"]
    return model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state[0, 0].detach().numpy()


@pytest.mark.parametrize(
    ("kind", "pooling"),
    [
        ("bert", None),
        ("bert", "cls_token"),
        ("xlm-roberta", "mean_tokens"),
        ("distilbert", None),
        ("mpnet", None),
    ],
)
def test_each_kind_of_text_encoder_agrees(torch, tmp_path, kind, pooling):
    model, tokenizer = tiny_encoders.text_encoder(tmp_path, kind, pooling, window=160)
    notes = list(tiny_encoders.texts(22)[0].note)
    cells = [*notes[:5], "Goals, OVENS and a zebra", "rain", " ".join(notes)]
    outputs = [states(torch, model, tokenizer.encode(cell).ids) for cell in cells]
    expected = unit([own[0] if pooling == "cls_token" else own.mean(0) for own in outputs])
    np.testing.assert_allclose(embed(tmp_path, cells), expected, atol=4e-3)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_weights_in_half_precision_under_a_head_s_names(torch, tmp_path, dtype):
    from safetensors.torch import load_file, save_file

    tiny_encoders.text_encoder(tmp_path)
    path, cells = tmp_path / "model.safetensors", tiny_encoders.texts(4)[0].note
    exact = embed(tmp_path, cells)
    save_file({f"bert.{name}": own.to(getattr(torch, dtype)) for name, own in load_file(path).items()}, path)
    assert 0 < np.abs(embed(tmp_path, cells) - exact).max() < 0.02


def test_a_long_text_is_the_mean_of_its_windows_each_after_the_prompt(torch, tmp_path):
    model, tokenizer = tiny_encoders.text_encoder(tmp_path)
    prompts = {"prompts": {"own": "query: "}, "default_prompt_name": "own"}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    words = " ".join(tiny_encoders.texts(9)[0].note).split()[:60]
    windows = ["query: " + " ".join(words[start : start + 20]) for start in (0, 20, 40)]
    expected = unit(np.mean([states(torch, model, tokenizer.encode(own).ids).mean(0) for own in windows], 0))
    np.testing.assert_allclose(embed(tmp_path, [" ".join(words)])[0], expected, atol=4e-3)


def test_a_text_is_read_up_to_the_limit(tiny):
    within, past = ([f"{'rain ' * count}{word}" for word in ("oven", "goal")] for count in (8191, 8192))
    assert not np.array_equal(*embed(tiny["note"], within))
    assert np.array_equal(*embed(tiny["note"], past))


@pytest.mark.parametrize(
    ("kind", "size"), [("dinov2", (90, 60)), ("dinov2", (500, 700)), ("dinov2", (50, 37)), ("vit", (70, 30))]
)
def test_each_kind_of_image_encoder_agrees(torch, tmp_path, kind, size):
    model, settings = tiny_encoders.image_encoder(tmp_path, kind)
    paths = tiny_encoders.photos(tmp_path, 5, size)[0].photo

    def square(photo):
        if kind == "vit":
            return photo.resize((48, 48), Image.Resampling.BILINEAR)
        edge, side = (56, 48) if min(size) >= 48 else (36, 36)
        photo = photo.resize([int(edge * own / min(size)) for own in size], Image.Resampling.BICUBIC)
        left, top = ((own - side) // 2 for own in photo.size)
        return photo.crop((left, top, left + side, top + side))

    expected = unit([class_token(torch, model, square(Image.open(path)), settings) for path in paths])
    np.testing.assert_allclose(embed(tmp_path, paths), expected, atol=4e-3)


@pytest.mark.parametrize("ending", ["webp", "tiff", "bmp"])
def test_other_formats_hold_the_same_photo(tiny, tmp_path, ending):
    found, expected = (tiny_encoders.photos(tmp_path, 3, ending=own)[0].photo for own in (ending, "png"))
    np.testing.assert_array_equal(embed(tiny["photo"], found), embed(tiny["photo"], expected))


def test_an_embedding_owes_nothing_to_its_batch_or_to_the_threads(tiny, tmp_path):
    cells = list(tiny_encoders.texts(150, seed=5)[0].note)
    copy = shutil.copytree(tiny["note"], tmp_path / "copy")
    # With another byte in its files, the copy remembers none of the embeddings.
    (copy / "config.json").write_text((copy / "config.json").read_text() + "\n")
    made = _native.embeddings_made()
    one_by_one = np.concatenate([embed(copy, [cell], threads=1) for cell in cells])
    np.testing.assert_array_equal(embed(tiny["note"], cells, threads=2), one_by_one)
    assert _native.embeddings_made() - made == 2 * len(set(cells))


def test_a_photo_that_is_overwritten_is_embedded_again(tiny, tmp_path):
    paths = tiny_encoders.photos(tmp_path, 2)[0].photo
    before = embed(tiny["photo"], paths)
    shutil.copy(paths[1], paths[0])
    np.testing.assert_array_equal(embed(tiny["photo"], paths), before[[1, 1]])


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("intfloat/e5-small-v2", "query: "),
        ("sentence-transformers/all-MiniLM-L6-v2", ""),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", ""),
    ],
)
def test_the_real_text_encoders_agree(torch, on_hub, name, prefix):
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
    from transformers import AutoModel

    found = embed(on_hub(name), SENTENCES)
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    model = AutoModel.from_pretrained(name)
    expected = unit([states(torch, model, tokenizer.encode(prefix + own).ids).mean(0) for own in SENTENCES])
    assert (found * expected).sum(1).min() > 0.9995


@pytest.mark.parametrize("size", [(128, 128), (400, 300), (1500, 2000)])
def test_the_real_image_encoder_agrees(torch, on_hub, tmp_path, size):
    from sklearn.datasets import load_sample_images
    from transformers import AutoImageProcessor, AutoModel

    name = on_hub("facebook/dinov2-small")
    photos = [Image.fromarray(pixels).resize(size) for pixels in load_sample_images().images]
    paths = [str(tmp_path / f"{at}.bmp") for at in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        photo.save(path)
    processor = AutoImageProcessor.from_pretrained(name)
    if size == (128, 128):
        photos = [ImageOps.fit(photo, (126, 126)) for photo in photos]
        processor.do_resize = processor.do_center_crop = False
    expected = AutoModel.from_pretrained(name)(**processor(photos, return_tensors="pt")).pooler_output
    assert (embed(name, paths) * unit(expected.detach().numpy())).sum(1).min() > 0.998


def changed_config(**changes):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


def cut_short(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-200])


def changed_weights(change):
    def rewrite(folder):
        from safetensors.numpy import load_file, save_file

        weights = load_file(folder / "model.safetensors")
        name = "encoder.layer.1.output.dense.weight"
        save_file(weights | {name: np.ascontiguousarray(change(weights[name]))}, folder / "model.safetensors")

    return rewrite


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "has no model.safetensors"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (cut_short("model.safetensors"), "model.safetensors is truncated or damaged"),
        (cut_short("tokenizer.json"), "tokenizer.json is truncated or damaged"),
        (changed_config(model_type="gpt2"), 'model_type is "gpt2"'),
        (changed_config(hidden_act="relu"), 'hidden_act is "relu"'),
        (changed_config(num_hidden_layers=3), r"encoder\.layer\.2\..* is missing"),
        (changed_config(hidden_size=0), "another size"),
        (changed_config(num_attention_heads=0), "do not fit each other"),
        (changed_config(num_attention_heads=5), "do not fit each other"),
        (changed_weights(lambda weights: weights * np.nan), "not finite"),
        (changed_weights(lambda weights: weights.astype(np.int8)), "has the type I8"),
        (changed_weights(lambda weights: weights[:, :-1]), "another size"),
        (lambda folder: (folder / "modules.json").write_text('[{"type": "a.Dense"}]'), "has a Dense module"),
    ],
)
def test_a_folder_that_cannot_be_used_is_named(tiny, tmp_path, damage, message):
    folder = shutil.copytree(tiny["note"], tmp_path / "broken")
    damage(folder)
    with pytest.raises(ValueError, match=message) as raised:
        embed(folder, ["rain"])
    assert str(folder) in str(raised.value)
