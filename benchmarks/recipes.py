"""Run the manual's BERTopic and Scanpy recipes against the real packages, and check the results.

    pip install scanpy igraph umap-learn hdbscan plotly && pip install --no-deps bertopic
    python -m benchmarks.recipes [bertopic] [scanpy]

The embeddings are ready made, so BERTopic needs no language model.
"""

import re
from pathlib import Path

import numpy as np

import covey
from benchmarks.suites import public_sets
from benchmarks.timing import print_header, print_row, run_parts
from covey.scores import adjusted_rand_index

DOCS = Path(__file__).parents[1] / "docs"


def recipes(page, heading):
    """Return the blocks of Python in one section of the manual."""
    section = (DOCS / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", section, re.S)


def public_set(suite, name):
    return next((each.rows, each.truth) for each in public_sets(suite) if each.name == name)


def report(recipe, truth, labels):
    labels = np.asarray(labels, int)
    score = adjusted_rand_index(truth, labels, noise="alone")
    print_row(recipe, labels.max() + 1, f"{np.mean(labels < 0):.0%}", f"{score:.2f}")
    assert score > 0.4, f"The recipe for {recipe} finds poor clusters."


def bertopic(_):
    print_header("recipe", "clusters", "noise", "ARI")
    embeddings, truth = public_set("text", "stackoverflow")
    docs = [f"a question about subject{label}" for label in truth]  # the set keeps no text
    names = {"covey": covey, "docs": docs, "embeddings": embeddings}
    blocks = recipes("embeddings.md", "BERTopic")
    for recipe, code in zip(["BERTopic", "BERTopic with UMAP"], blocks, strict=True):
        exec(code, names)
        model, topics = names["topic_model"], np.array(names["topics"])
        report(recipe, truth, topics)
        assert np.shape(names["probabilities"]) == topics.shape
        assert any(word.startswith("subject") for word, _ in model.get_topic(0))
        assert np.mean(model.transform(docs[::20], embeddings[::20])[0] == topics[::20]) > 0.8


def scanpy(_):
    import scanpy

    print_header("recipe", "clusters", "noise", "ARI")
    components, truth = public_set("cells", "pbmc3k")
    adata = scanpy.AnnData(components - components.min(), obsm={"X_pca": components})
    names = {"covey": covey, "scanpy": scanpy, "adata": adata}
    exec(*recipes("embeddings.md", "Scanpy"), names)
    report("Scanpy", truth, adata.obs["covey"])
    assert len(adata.uns["rank_genes_groups"]["names"]) == adata.n_vars
    exec(*recipes("neighbors.md", "Export for Leiden and Scanpy"), names)
    report("Leiden on the exported graph", truth, adata.obs["leiden"])
    assert adata.obs["leiden"].value_counts().min() > 1, "Some cells have no link."


if __name__ == "__main__":
    run_parts(__doc__, {"bertopic": bertopic, "scanpy": scanpy}, 1)
