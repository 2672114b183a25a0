"""Small encoders with random weights, saved as the transformers library saves them, and their inputs."""

import json

import numpy as np
import pandas as pd
from PIL import Image

TOPICS = {
    "cooking": "oven flour butter bake recipe sauce garlic dough",
    "football": "goal striker match referee penalty league keeper pitch",
    "weather": "rain storm cloud wind forecast frost sunny thunder",
}
FILLER = "the a today very was and with after some about"
WINDOW = 24
SIZES = {"hidden_size": 24, "num_attention_heads": 3, "num_hidden_layers": 2, "intermediate_size": 50}


def texts(rows, seed=0):
    """A frame of texts, and the topic of each."""
    rng = np.random.default_rng(seed)
    topics = np.array(list(TOPICS))[np.arange(rows) % len(TOPICS)]
    words = [[*rng.choice(TOPICS[topic].split(), 4), *rng.choice(FILLER.split(), 3)] for topic in topics]
    return pd.DataFrame({"note": [" ".join(rng.permutation(own)) for own in words]}), topics


def photos(folder, rows, size=(40, 40), ending="png", seed=0):
    """A frame of the paths of smooth, tinted images, and the tint of each."""
    rng = np.random.default_rng(seed)
    paths = [str(folder / f"{seed}-{row}.{ending}") for row in range(rows)]
    for row, path in enumerate(paths):
        pixels = rng.uniform(20, 140, (5, 5, 3)) + 100 * np.eye(3)[row % 3]
        Image.fromarray(pixels.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC).save(
            path, lossless=True
        )
    return pd.DataFrame({"photo": paths}), np.array(["red", "green", "blue"])[np.arange(rows) % 3]


def randomised(kind, **settings):
    """A model whose biases and gains are random too, so that none can be left out unnoticed."""
    import torch
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.for_model(kind, **settings)).eval().requires_grad_(False)
    for name, weights in model.named_parameters():
        weights += torch.randn_like(weights) * (
            1.0 if "word_embeddings" in name or "relative" in name else 0.1
        )
    return model


def text_encoder(folder, kind="bert", pooling=None, window=WINDOW):
    """Saves one in `folder`, and returns its model and its tokeniser."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    words = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "query", ":", "##s", *TOPICS, *FILLER.split()]
    words += " ".join(TOPICS.values()).split()
    tokenizer = Tokenizer(models.WordPiece({word: at for at, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    sizes = {"dim": 24, "n_heads": 3, "n_layers": 2, "hidden_dim": 50} if kind == "distilbert" else SIZES
    model = randomised(
        kind, vocab_size=len(words), pad_token_id=1, max_position_embeddings=window + 2, **sizes
    )
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": window}))
    (folder / "README.md").write_text("---\nlicense: mit\n---\n# A tiny encoder\nlicense: none\n")
    if pooling:
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    return model, tokenizer


def image_encoder(folder, kind="dinov2"):
    """The same for images, with the settings of its processor."""
    sizes = SIZES if kind == "vit" else {**SIZES, "mlp_ratio": 2}
    model = randomised(kind, patch_size=4, image_size=48 if kind == "vit" else 68, **sizes)
    model.save_pretrained(folder)
    settings = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4], "size": 48, "resample": 2}
    if kind == "dinov2":
        settings |= {"size": {"shortest_edge": 56}, "crop_size": {"height": 48, "width": 48}, "resample": 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return model, settings
