import numpy as np

from oracle.table import Table, ms, sample

table = Table()
train = ms.train


def scores(seed, *shape):
    return sample(*(shape or (7, 6)), low=0.05, high=1, seed=seed)


def labels(seed, *shape, classes=6):
    return sample(*(shape or (7,)), low=0, high=classes, dtype=np.int32, seed=seed)


def bits(seed):
    return labels(seed, 7, 3, classes=2)


def over(name, make, *batches, **options):
    def case():
        metric = make()
        metric.clear()
        for batch in batches:
            metric.update(*map(ms.Tensor, batch))
        result = metric.eval(**options)
        return float(result) if isinstance(result, float) else result

    table.add(name, case)


CLASSES = [(scores(seed), labels(seed)) for seed in (1, 2)]
ONE_HOT = [(x, np.eye(6, dtype=np.float32)[y]) for x, y in CLASSES]
PIXELS = [(scores(3, 2, 3, 4), labels(3, 2, 4, classes=3))]
MULTILABEL = [(bits(1), bits(2)), (bits(3), bits(3))]
NUMBERS = [(sample(4, 2, seed=1), sample(4, 2, seed=2)), (sample(3, 1), sample(3))]

for name in ("Accuracy", "Precision", "Recall", "F1"):
    for kind, batches in {"classes": CLASSES, "one_hot": ONE_HOT, "pixels": PIXELS}.items():
        over(f"{name}_{kind}", getattr(train, name), *batches)
for name in ("Accuracy", "Precision", "Recall"):
    over(f"{name}_multilabel", lambda name=name: getattr(train, name)("multilabel"), *MULTILABEL)
for name in ("Precision", "Recall", "F1"):
    over(f"{name}_average", getattr(train, name), *CLASSES, average=True)
over("Recall_multilabel_average", lambda: train.Recall("multilabel"), *MULTILABEL, average=True)
over("Fbeta", lambda: train.Fbeta(2.0), *CLASSES)
over("Top1", train.Top1CategoricalAccuracy, *ONE_HOT)
over("Top5", train.Top5CategoricalAccuracy, *CLASSES)
over("Top2_column", lambda: train.TopKCategoricalAccuracy(2), (scores(1), labels(1, 7, 1)))
for how in ("no_norm", "target", "prediction", "all"):
    over(f"ConfusionMatrix_{how}", lambda how=how: train.ConfusionMatrix(6, how), *CLASSES)
over(
    "ConfusionMatrix_threshold",
    lambda: train.ConfusionMatrix(2, threshold=0.3),
    (scores(1, 9), labels(1, 9, classes=2)),
)
over("MAE", train.MAE, *NUMBERS)
over("MSE", train.MSE, *NUMBERS)
over("Loss", train.Loss, (sample(5),), (sample(),))
over("Dice", train.Dice, (scores(1), scores(2)), (scores(3), scores(4)))
over("Perplexity", train.Perplexity, *CLASSES)
over("Perplexity_ignoring", lambda: train.Perplexity(ignore_label=2), *CLASSES)
over("ROC_ties", train.ROC, (scores(1, 12).round(1), labels(1, 12, classes=2)))
over("ROC_classes", lambda: train.ROC(3), (scores(1, 3, 3), np.array([0, 2, 1])))
over("CosineSimilarity", train.CosineSimilarity, (sample(3, 4),))
over("dot_similarity", lambda: train.CosineSimilarity("dot", "sum", False), (sample(3, 4),))
over("set_indexes", lambda: train.Accuracy().set_indexes([2, 0]), (labels(1), bits(1), scores(1)))

table.add("auc", lambda: train.auc(np.array([1.0, 0.4, 0]), np.array([1.0, 0.7, 0.1])))
table.add("auc_reorder", lambda: train.auc(np.array([0.4, 1, 0]), np.array([0.7, 1, 0]), True))
table.add("by_name", lambda: train.get_metric_fn("topk", 3)(*CLASSES[0]))
table.add("printed", lambda: str({"acc": train.Accuracy()(*CLASSES[0])}))

for name, mistake in {
    "nothing_seen": lambda: train.Accuracy().eval(),
    "after_argmax": lambda: train.Accuracy()(labels(1), labels(2)),
    "labels_in_a_column": lambda: train.Accuracy()(scores(1), labels(1, 7, 1)),
    "one_input": lambda: train.MAE()(scores(1)),
    "label_too_high": lambda: train.Precision()(scores(1), labels(1) + 6),
    "multilabel_scores": lambda: train.Accuracy("multilabel")(scores(1), scores(1)),
    "unknown_type": lambda: train.Accuracy("binary"),
    "unknown_name": lambda: train.get_metric_fn("Accuracy"),
    "tuple_input": lambda: train.MSE()((1.0,), (1.0,)),
}.items():
    table.add(name, mistake, raises=True)
