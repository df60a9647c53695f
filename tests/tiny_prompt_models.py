"""Tiny random models of the real classes, which stand in for Grounding DINO and SAM."""

import string

import torch
import transformers
from planargs.priors.weights import quiet

WORDS = ["wall", "floor", "door", "screen", "window", "ceiling", "table", "lamp", "coffee"]


def tiny_tokenizer():
    """Any other word is spelt out. The model knows its separators by BERT's numbers."""
    tokens = [f"[unused{index}]" for index in range(1030)]
    pieces = [*WORDS, *string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]
    tokens[200 : 200 + len(pieces)] = pieces
    tokens[100:104] = "[UNK]", "[CLS]", "[SEP]", "[MASK]"
    tokens[0], tokens[1012], tokens[1029] = "[PAD]", ".", "?"
    return transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})


def save_tiny_detector(folder):
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(
            embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4]
        ),
        text_config={
            "vocab_size": 1030,
            "hidden_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "intermediate_size": 32,
        },
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        num_queries=6,
    )
    images = transformers.GroundingDinoImageProcessorPil(
        size={"shortest_edge": 224, "longest_edge": 320}
    )
    processor = transformers.GroundingDinoProcessor(images, tiny_tokenizer())
    return _save(folder, transformers.GroundingDinoForObjectDetection, config, processor)


def save_tiny_segmenter(folder):
    config = transformers.SamConfig(
        vision_config={
            "hidden_size": 16,
            "output_channels": 16,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "image_size": 128,
            "window_size": 4,
            "global_attn_indexes": [1],
            "num_pos_feats": 8,
            "mlp_dim": 32,
            "initializer_range": 0.2,
        },
        prompt_encoder_config={"hidden_size": 16, "image_size": 128},
        mask_decoder_config={
            "hidden_size": 16,
            "mlp_dim": 32,
            "num_attention_heads": 2,
            "iou_head_hidden_dim": 16,
        },
        initializer_range=0.2,
    )
    images = transformers.SamImageProcessorPil(
        size={"longest_edge": 128}, pad_size={"height": 128, "width": 128}
    )
    return _save(folder, transformers.SamModel, config, transformers.SamProcessor(images))


def _save(folder, model_class, config, processor):
    with torch.random.fork_rng(), quiet():
        torch.manual_seed(0)
        model_class(config).save_pretrained(folder)
        processor.save_pretrained(folder)
    return folder
