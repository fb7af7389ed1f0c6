from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers as hf

from toys.errors import InputError
from toys.models.pretrained import hugging_face as pretrained
from toys.models.pretrained.hugging_face import Pretrained

PICTURES = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)


def test_embeddings_give_the_models_own_logits(tiny_clip):
    ours, prompts = Pretrained(tiny_clip), ["a red star", "an image of a heart"]
    images, texts = ours.images(PICTURES), ours.texts(prompts)
    cosines = images @ texts.T / np.outer(*(np.linalg.norm(x, axis=1) for x in (images, texts)))
    model = hf.CLIPModel.from_pretrained(tiny_clip)
    pixels = hf.AutoImageProcessor.from_pretrained(tiny_clip)(list(PICTURES), return_tensors="pt")
    words = hf.AutoTokenizer.from_pretrained(tiny_clip)(prompts, padding=True, return_tensors="pt")
    expected = model(**pixels, **words).logits_per_image / model.logit_scale.exp()
    assert ours.reads_text
    np.testing.assert_allclose(cosines, expected.detach(), atol=1e-5)


def test_the_untrained_twin_is_other_and_repeatable_and_new_weights_are_noticed(tiny_clip):
    trained, fresh, again = (Pretrained(tiny_clip, untrained=each) for each in (False, True, True))
    assert np.array_equal(fresh.images(PICTURES), again.images(PICTURES))
    assert not np.allclose(fresh.images(PICTURES), trained.images(PICTURES), atol=0.1)
    Path(tiny_clip, "model.safetensors").touch()
    assert len({trained.identity, fresh.identity, Pretrained(tiny_clip).identity}) == 3


def test_a_classifier_gives_what_its_head_reads_and_not_a_random_pooler():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    model = hf.ViTForImageClassification(hf.ViTConfig(image_size=16, num_hidden_layers=1, **sizes))
    processor = hf.ViTImageProcessor(size=16)
    for part in (model, processor):
        part.save_pretrained("vit")
    ours = Pretrained("vit")
    expected = model.eval()(**processor(list(PICTURES), return_tensors="pt")).logits
    assert not ours.reads_text
    assert torch.allclose(
        model.classifier(torch.tensor(ours.images(PICTURES))), expected, atol=1e-5
    )


def test_what_is_missing_is_named_with_how_to_get_it(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"nobody/nothing is not a folder.*hf download"):
        Pretrained("nobody/nothing")
    with pytest.raises(InputError, match="holds no weights"):
        Pretrained(".")
    monkeypatch.setattr(pretrained, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install .*\[pretrained\]"):
        Pretrained("facebook/dinov2-small")
