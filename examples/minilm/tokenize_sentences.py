"""Turns a text file into a data set for a BERT-like model.

    python tokenize_sentences.py tokenizer.json TEXT OUT.npz

Each sentence is one sample, cut or padded to 32 tokens.
"""

import re
import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

LENGTH = 32

tokenizer_file, text_file, output = sys.argv[1:]
tokenizer = Tokenizer.from_file(tokenizer_file)
tokenizer.enable_truncation(LENGTH)
tokenizer.enable_padding(length=LENGTH)
pieces = re.split(r"[.;:!?]\s", Path(text_file).read_text(encoding="utf-8"))
sentences = tokenizer.encode_batch([piece for piece in pieces if len(piece.split()) >= 4])
np.savez(
    output,
    input_ids=np.array([sentence.ids for sentence in sentences], np.int64),
    attention_mask=np.array([sentence.attention_mask for sentence in sentences], np.int64),
    token_type_ids=np.array([sentence.type_ids for sentence in sentences], np.int64),
)
print(f"Wrote {len(sentences)} sentences to {output}")
