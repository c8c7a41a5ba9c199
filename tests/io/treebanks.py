"""Builds CoNLL-U files, and systems that tokenize and tag them differently."""

import random
from dataclasses import dataclass, field, replace

UPOS_TAGS = ["NOUN", "VERB", "ADP", "DET", "PUNCT"]
FEATURE_SETS = ["_", "Case=Nom", "Case=Acc|Number=Sing", "Case=Nom|Gender=Fem|Number=Plur"]


@dataclass(frozen=True)
class Word:
    form: str
    upos: str = "X"
    feats: str = "_"
    misc: str = "_"


@dataclass(frozen=True)
class Token:
    """A surface token. It is a multiword token if it has several words."""

    form: str
    words: list[Word] = field(default_factory=list)


def parse_sentence(text):
    """Parse items such as "Haus/NOUN" and "zum=zu/ADP+dem/DET", separated by spaces."""
    tokens = []
    for item in text.split(" "):
        form, _, word_items = item.rpartition("=")
        words = [Word(*word_item.split("/")) for word_item in word_items.split("+")]
        tokens.append(Token(form or words[0].form, words))
    return tokens


def format_treebank(sentences):
    """Format sentences of tokens. All words depend on the first, because scorers require a tree."""
    lines = []
    for sentence in sentences:
        word_id = 1
        for token in sentence:
            if len(token.words) > 1:
                word_range = f"{word_id}-{word_id + len(token.words) - 1}"
                lines.append("\t".join([word_range, token.form, *["_"] * 8]))
            for word in token.words:
                head = "0" if word_id == 1 else "1"
                cells = [word.form, "_", word.upos, "_", word.feats, head, "dep", "_", word.misc]
                lines.append("\t".join([str(word_id), *cells]))
                word_id += 1
        lines.append("")
    return "\n".join(lines) + "\n"


def parse_treebank(text):
    """Parse CoNLL-U independently of the product, without empty nodes."""
    sentences = []
    for block in text.strip().split("\n\n"):
        tokens = []
        last_multiword_id = 0
        for line in block.split("\n"):
            if line.startswith("#"):
                continue
            word_id, form, _, upos, _, feats, *_, misc = line.split("\t")
            if "-" in word_id:
                tokens.append(Token(form))
                last_multiword_id = int(word_id.split("-")[1])
            elif "." in word_id:
                continue
            elif int(word_id) <= last_multiword_id:
                tokens[-1].words.append(Word(form, upos, feats, misc))
            else:
                tokens.append(Token(form, [Word(form, upos, feats, misc)]))
        sentences.append(tokens)
    return sentences


def generate_treebank(sentence_count, seed):
    """Generate short words, so that forms and offsets often coincide."""
    rng = random.Random(seed)
    return [[_generate_token(rng) for _ in range(rng.randint(1, 8))] for _ in range(sentence_count)]


def _generate_word(rng, form):
    return Word(form, rng.choice(UPOS_TAGS), rng.choice(FEATURE_SETS))


def _generate_token(rng):
    form = "".join(rng.choices("abcé😊", k=rng.randint(1, 4)))
    word_forms = [form]
    if rng.random() < 0.15:
        word_forms = rng.choices(["de", "le", "De"], k=rng.randint(2, 3))
    elif rng.random() < 0.1 and len(form) > 1:
        word_forms = [form[0], form[1:]]
    return Token(form, [_generate_word(rng, word_form) for word_form in word_forms])


def retag(sentences, rate, seed):
    """Change the tags of some words, and shuffle the features of all."""
    rng = random.Random(seed)

    def retag_word(word):
        if rng.random() < rate:
            word = _generate_word(rng, word.form)
        features = word.feats.split("|")
        return replace(word, feats="|".join(rng.sample(features, len(features))))

    return [
        [Token(token.form, list(map(retag_word, token.words))) for token in sentence]
        for sentence in sentences
    ]


def retokenize(sentences, rate, seed):
    """Split, merge and expand some tokens, and move some sentence breaks."""
    rng = random.Random(seed)
    new_sentences = [[]]
    for sentence in sentences:
        for token in sentence:
            tokens = new_sentences[-1]
            if rng.random() < rate:
                _append_changed_token(tokens, token, rng)
            else:
                tokens.append(token)
            is_sentence_end = token is sentence[-1]
            if is_sentence_end != (rng.random() < rate / 2):
                new_sentences.append([])
    return [sentence for sentence in new_sentences if sentence]


def _append_changed_token(tokens, token, rng):
    def build_token(form):
        return Token(form, [replace(token.words[0], form=form)])

    change = rng.choice(["merge", "split", "collapse", "expand"])
    if change == "merge" and tokens:
        tokens.append(build_token(tokens.pop().form + token.form))
    elif change == "split" and len(token.form) > 1 and " " not in token.form:
        tokens += [build_token(token.form[:1]), build_token(token.form[1:])]
    elif change == "expand":
        words = [*token.words, _generate_word(rng, "le")]
        tokens.append(Token(token.form, rng.sample(words, len(words))))
    else:
        tokens.append(build_token(token.form))
