import numpy as np
import pytest
import torch
import transformers
from planargs.priors import sam
from planargs.priors.grounded_sam import load_grounded_sam
from planargs.priors.grounding_dino import Detector, captions, choose_boxes, prompt_scores
from planargs.priors.weights import ModelError, load_pretrained, locate
from tiny_prompt_models import save_tiny_detector, save_tiny_segmenter, tiny_tokenizer

PROMPTS = ("wall", "table lamp", "table")
BOXES = np.array([(0.1, 0.2, 0.6, 0.9), (0, 0, 1, 1), (0.5, 0.1, 0.9, 0.5)] * 2)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return save_tiny_detector(tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    return save_tiny_segmenter(tmp_path_factory.mktemp("segmenter"))


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def library_masks(folder, image, boxes):
    model, processor = load_pretrained(
        folder, transformers.SamModel, transformers.SamProcessor, "cpu"
    )
    pixels = boxes * (image.shape[1::-1] * 2)
    inputs = processor(images=image, input_boxes=[pixels.tolist()], return_tensors="pt")
    with torch.inference_mode():
        logits = model(**inputs, multimask_output=False).pred_masks
    sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
    return processor.post_process_masks(logits, *sizes)[0][:, 0].numpy()


def test_a_caption_is_the_tokenizers_own():
    tokenizer = tiny_tokenizer()
    [(tokens, owners)] = captions(tokenizer, (*PROMPTS, "rug"), 256)
    assert tokens == tokenizer("wall. table lamp. table. rug.")["input_ids"]
    assert owners == [-1, 0, -1, 1, 1, -1, 2, -1, 3, 3, 3, -1, -1]


def test_many_prompts_are_spread_over_captions():
    parts = captions(tiny_tokenizer(), ["coffee table"] * 200, 256)
    assert [len(tokens) for tokens, _ in parts] == [254, 254, 98]
    assert [o for _, owners in parts for o in owners if o >= 0] == sorted([*range(200)] * 2)


def test_an_endless_prompt_is_a_clear_error():
    with pytest.raises(ModelError, match="longer than the 253 tokens"):
        captions(tiny_tokenizer(), ["wall " * 254], 256)


def test_each_box_gets_one_whole_prompt_and_is_clipped():
    [(_, owners)] = captions(tiny_tokenizer(), PROMPTS, 256)
    # [CLS] wall . table lamp . table . [SEP]
    chances = np.array(
        [
            [0, 0.3, 0, 0.6, 0.0, 0, 0.5, 0, 0],
            [0, 0.0, 0, 0.7, 0.9, 0, 0.6, 0, 0],
            [0, 0.24, 0.9, 0, 0, 0, 0, 0, 0.9],
            [0, 0.0, 0, 0.3, 0.0, 0, 0.0, 0, 0],
            [0, 0.9, 0, 0.0, 0.0, 0, 0.0, 0, 0],
        ]
    )
    places = np.array([(0.5, 0.5, 0.2, 0.4), *[(0.9, 0.1, 0.4, 0.4)] * 3, (1.2, 0.5, 0.2, 0.2)])
    boxes, prompts = choose_boxes(places, prompt_scores(chances, np.array(owners), len(PROMPTS)))
    assert [PROMPTS[i] for i in prompts] == ["table lamp", "table"]
    assert np.allclose(boxes, [(0.7, 0, 1, 0.3), (0.4, 0.3, 0.6, 0.7)])


def test_boxes_are_those_of_the_librarys_post_processing(detector):
    image = noise(90, 120)
    boxes, _ = Detector(detector, ("wall", "floor"), "cpu").detect(image)
    model, processor = load_pretrained(
        detector, transformers.GroundingDinoForObjectDetection, transformers.AutoProcessor, "cpu"
    )
    inputs = processor(images=image, text="wall. floor.", return_tensors="pt")
    with torch.inference_mode():
        outputs = model(**inputs)
        # The library also lets separators score.
        outputs.logits[..., [0, 2, 4, 5]] = -torch.inf
    [found] = processor.post_process_grounded_object_detection(outputs, threshold=0.25)
    assert len(boxes) > 0
    assert np.allclose(np.sort(boxes, axis=0), np.sort(found["boxes"].clip(0, 1), axis=0))


@pytest.mark.parametrize("shape", [(60, 96), (100, 45)])
def test_masks_are_the_librarys(segmenter, shape, monkeypatch, tmp_path):
    model, processor = load_pretrained(
        segmenter, transformers.SamModel, transformers.SamProcessor, "cpu"
    )
    # These start at zero, which would hide a mistake in our attention.
    for name, weights in model.named_parameters():
        if "rel_pos" in name:
            weights.data.normal_(generator=torch.Generator().manual_seed(len(name) + ord(name[-1])))
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    monkeypatch.setattr(sam, "_has_bfloat16", lambda device: False)
    ours, image = sam.Segmenter(tmp_path, "cpu"), noise(*shape)
    expected = library_masks(tmp_path, image, BOXES)
    assert 0.02 < expected.mean() < 0.98
    assert (ours.masks(ours.encode(image), BOXES, *shape) == expected).mean() > 0.999


def test_loading_and_running_print_nothing(detector, segmenter, capfd):
    prompts = [f"wall {letter * 20}" for letter in "abcdefghijklmnop"]
    boxer, masker = load_grounded_sam(str(detector), str(segmenter), prompts, "cpu")
    boxes, found = boxer.detect(noise(90, 120))
    assert masker.masks(masker.encode(noise(3, 3)), boxes, 30, 40).shape == (len(found), 30, 40)
    assert capfd.readouterr() == ("", "")


def test_swapped_models_are_a_clear_error(detector, segmenter):
    with pytest.raises(ModelError, match=segmenter.name):
        load_grounded_sam(str(segmenter), str(segmenter), PROMPTS, "cpu")
    with pytest.raises(ModelError, match=detector.name):
        load_grounded_sam(str(detector), str(detector), PROMPTS, "cpu")


@pytest.mark.slow
def test_real_sam_outlines_rectangles_as_the_library_does():
    image, wanted = np.full((300, 400, 3), 200, np.uint8), np.zeros((2, 300, 400), bool)
    wanted[0, 30:150, 40:160] = wanted[1, 180:270, 200:360] = True
    image[wanted[0]], image[wanted[1]] = (120, 60, 30), (170, 180, 190)
    boxes = np.array([(0.08, 0.12, 0.41, 0.52), (0.5, 0.57, 0.93, 0.9)])
    folder = locate("facebook/sam-vit-base")
    ours = sam.Segmenter(folder, "cpu")
    masks = ours.masks(ours.encode(image), boxes, 300, 400)
    for expected, least in ((wanted, 0.97), (library_masks(folder, image, boxes), 0.995)):
        assert (masks & expected).sum() / (masks | expected).sum() > least
