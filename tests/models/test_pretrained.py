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


SMALL = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}


def test_a_masked_autoencoder_sees_whole_images():
    config = hf.ViTMAEConfig(image_size=16, patch_size=4, mask_ratio=0.75, **SMALL)
    model, processor = hf.ViTMAEModel(config).eval(), hf.ViTImageProcessor(size=16)
    for part in (model, processor):
        part.save_pretrained("mae")
    model.config.mask_ratio = 0.0
    whole = model(**processor(list(PICTURES), return_tensors="pt")).last_hidden_state
    assert whole.shape[1] == 1 + 16
    np.testing.assert_allclose(Pretrained("mae").images(PICTURES), whole[:, 0].detach(), atol=1e-5)


def test_an_encoder_that_is_random_is_refused(tiny_clip):
    ours = Pretrained(tiny_clip)
    ours._model.visual_projection.register_forward_hook(lambda _, __, x: x + torch.rand_like(x))
    with pytest.raises(InputError, match="differently each time"):
        ours.images(PICTURES)


@pytest.mark.filterwarnings("error::toys.errors.MeasurementWarning")
@pytest.mark.parametrize(
    "processor",
    [
        lambda: hf.BitImageProcessor(size={"shortest_edge": 32}, crop_size=16),
        lambda: hf.ConvNextImageProcessor(size={"shortest_edge": 16}, crop_pct=0.5),
    ],
)
def test_no_edge_of_an_image_is_cropped_away(processor):
    for part in (
        hf.Dinov2Model(hf.Dinov2Config(image_size=16, patch_size=4, **SMALL)),
        processor(),
    ):
        part.save_pretrained("dino")
    pictures = np.zeros((2, 16, 16, 3), np.uint8)
    pictures[1, 0] = 255
    plain, marked = Pretrained("dino").images(pictures)
    assert not np.allclose(plain, marked, atol=1e-4)
