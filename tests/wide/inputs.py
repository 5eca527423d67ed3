"""Seeded inputs that fill many dimensions."""

import numpy as np


def groups(sizes, columns=128, lone=0, noise=0.6):
    """Return groups around centres from N(0, 1), then lone rows, and their labels."""
    r = np.random.default_rng(0)
    labels = np.arange(len(sizes)).repeat(sizes)
    rows = r.normal(size=(len(sizes), columns))[labels]
    rows += noise * r.normal(size=rows.shape)
    return np.r_[rows, r.normal(size=(lone, columns))], np.r_[labels, [-1] * lone].astype(int)


def blobs(n_rows, columns, count, box=1000):
    r, labels = np.random.default_rng(0), np.arange(n_rows) % count
    return r.uniform(0, box, (count, columns))[labels] + r.normal(size=(n_rows, columns)), labels


def documents(n_topics=6, each=200):
    """Return the TF-IDF of texts that mix words of their topic with common ones, and the topics."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    r, topics = np.random.default_rng(0), np.arange(n_topics).repeat(each)
    texts = [
        " ".join(
            [f"t{topic}w{word}" for word in r.integers(150, size=15)]
            + [f"common{word}" for word in r.zipf(1.3, 25) % 5000]
        )
        for topic in topics
    ]
    return TfidfVectorizer().fit_transform(texts), topics
