"""MindSpore's import paths and old spellings, and what each one means in mslab.

A path is given without `mindspore.` or `mslab.` in front: it works below both.
"""

API_VERSION = "2.10.0"

# The modules that the two frameworks share: MindSpore's path, and mslab's.
SHARED = {
    "": "",
    "amp": "train.amp",
    "context": "context",
    "dataset": "dataset",
    "dataset.config": "dataset.config",
    "dataset.transforms": "dataset.transforms",
    "dataset.vision": "dataset.vision",
    "dtype": "dtype",
    "common.dtype": "dtype",
    "common.initializer": "initializer",
    "nn": "nn",
    "nn.metrics": "nn.metrics",
    "numpy": "compat.numpy",
    "onnx": "formats.onnx",
    "ops": "ops",
    "train": "train",
    "train.amp": "train.amp",
    "train.summary": "train.summary",
}

# MindSpore spreads its names over many modules. Each of these shows the names of the key.
VIEWS = {
    "": "common common.api common.parameter common.seed common.tensor",
    "dataset": """dataset.core dataset.engine dataset.engine.datasets
        dataset.engine.datasets_user_defined dataset.engine.datasets_vision
        dataset.engine.iterators dataset.engine.samplers""",
    "dataset.audio.filters": "dataset.audio dataset.audio.transforms",
    "dataset.config": "dataset.core.config",
    "dataset.text.transforms": "dataset.text dataset.text.utils",
    "formats.mindrecord": "mindrecord mindrecord.filereader mindrecord.filewriter",
    "dataset.transforms": "dataset.transforms.transforms",
    "dataset.vision": "dataset.vision.transforms dataset.vision.utils dataset.transforms.vision",
    "nn": """nn.cell nn.dynamic_lr nn.learning_rate_schedule nn.layer nn.layer.activation
        nn.layer.basic nn.layer.container nn.layer.conv nn.layer.embedding nn.layer.normalization
        nn.layer.padding nn.layer.pooling nn.layer.rnns nn.loss nn.loss.loss nn.optim
        nn.optim.ada_grad nn.optim.adadelta nn.optim.adam nn.optim.adamax nn.optim.momentum
        nn.optim.optimizer nn.optim.rmsprop nn.optim.sgd nn.wrap nn.wrap.cell_wrapper
        nn.wrap.loss_scale nn.layer.channel_shuffle nn.layer.dense nn.layer.math nn.layer.rnn_cells
        nn.layer.transformer nn.optim.asgd nn.optim.ftrl nn.optim.lamb nn.optim.proximal_ada_grad
        nn.optim.rprop nn.wrap.grad_reducer""",
    "nn.metrics": "train.metrics "
    + " ".join(
        f"{parent}.metrics.{name}"
        for parent in ("nn", "train")
        for name in [
            "accuracy",
            "confusion_matrix",
            "error",
            "fbeta",
            "loss",
            "metric",
            "precision",
            "recall",
            "topk",
        ]
    ),
    "compat.numpy": "numpy.array_creations numpy.array_ops numpy.logic_ops numpy.math_ops",
    "ops": """ops.composite ops.composite.base ops.composite.clip_ops ops.function ops.functional
        ops.operations ops.operations.array_ops ops.operations.math_ops ops.operations.nn_ops
        ops.primitive ops.function.array_func ops.function.clip_func ops.function.math_func
        ops.function.nn_func ops.function.random_func ops.operations.debug_ops
        ops.operations.other_ops ops.operations.random_ops ops.operations.comm_ops""",
    "train": """train.callback train.callback._callback train.dataset_helper
        train.loss_scale_manager train.model train.serialization train.callback._checkpoint
        train.callback._loss_monitor train.callback._time_monitor
        train.callback._summary_collector""",
    "train.summary": "train.summary.summary_record",
    "debug.profiler": """profiler profiler.profiler profiler.profiling profiler.common
        profiler.common.constant profiler.experimental_config""",
    "compat.boost": "boost boost.grad_accumulation",
    "parallel.communication": "communication communication.management",
    "compat.parallel_utils": """parallel parallel._utils parallel._auto_parallel_context
        train.parallel_utils""",
    "compat.log": "log",
    "compat.mint.functions": "mint",
    "compat.mint.layers": "mint.nn",
    "compat.mint.functional": "mint.nn.functional",
    "compat.mint.linalg": "mint.linalg",
    "compat.mint.special": "mint.special",
    "compat.mint.optim": "mint.optim",
    "compat.experimental": "experimental",
    "compat.experimental.optim": "experimental.optim experimental.optim.optimizer",
    "compat.experimental.lr_scheduler": "experimental.optim.lr_scheduler",
}

# The transforms of 1.x: a dict in `dataset.legacy` has those that differ, a module has the rest.
OLD_TRANSFORMS = {
    "dataset.transforms.c_transforms": ("C_TRANSFORMS", "dataset.transforms"),
    "dataset.transforms.py_transforms": ("PY_TRANSFORMS", "dataset.transforms"),
    "dataset.vision.c_transforms": ("C_VISION", "dataset.vision"),
    "dataset.vision.py_transforms": ("PY_VISION", "dataset.vision"),
    "dataset.transforms.vision.c_transforms": ("C_VISION", "dataset.vision"),
    "dataset.transforms.vision.py_transforms": ("PY_VISION", "dataset.vision"),
}

_PARALLEL = {
    name: f"parallel.settings.{name}"
    for name in (
        "ParallelMode",
        "get_auto_parallel_context",
        "reset_auto_parallel_context",
        "set_auto_parallel_context",
    )
}

# Functions of `ops` that are loaded only when they are asked for.
RARE = """addbmm addmv erfinv float_power fold gcd grid_sample logaddexp2 max_unpool2d sinc unfold
    unique_consecutive""".split()  # noqa: SIM905

# Further spellings of one thing: for each module, the name and what it stands for.
SPELLINGS = {
    "": {
        "ms_function": "jit",
        "ms_class": "jit_class",
        "RowTensor": "compat.extras.RowTensor",
        "debug": "debug",
        "manual_seed": "set_seed",
        "Generator": "compat.rare.Generator",
        "Profiler": "debug.profiler.Profiler",  # `debug` is loaded only when it is asked for
        **_PARALLEL,
    },
    "context": _PARALLEL,
    "dataset": {"get_seed": "dataset.config.get_seed", "set_seed": "dataset.config.set_seed"},
    "nn": {
        "_Loss": "nn.LossBase",
        "opt_init_args_register": "compat.extras.jit_class",  # a decorator that changes nothing
    },
    "ops": {
        "Custom": "compat.custom.Custom",
        "FastGelu": "ops.FastGeLU",
        "Gelu": "ops.GeLU",
        "Pack": "ops.Stack",
        "Tensor": "Tensor",
        "Unpack": "ops.Unstack",
        "neg_tensor": "ops.neg",
        **{name: f"compat.rare.{name}" for name in RARE},
    },
    "train": {"_InternalCallbackParam": "train.callback.RunArgs", **_PARALLEL},
}

# Whole subjects that mslab leaves out, each with a pattern that finds its names.
LEFT_OUT = {
    "Sparse tensors are left out of mslab, so it has no {name}.": r"^(COO|CSR|Row|Sparse)Tensor"
    r"|^(coo|csr|sparse)(_|$)|to_(coo|csr)$|^(Sparse|CSR)(?!Softmax)|^MapParameter$",
    "Loss landscapes are left out of mslab, so it has no {name}.": r"^SummaryLandscape$",
    "Of the ways to train on several devices, mslab has only plain data parallelism, so it has no "
    "{name}.": r"(?i)parallel|^All(Gather|toAll)|^ReduceScatter|^Distributed"
    r"|^shard$|^PipelineCell$|^(create|destroy)_group$"
    r"|^batch_norm_(elemt|gather|stats)",
}

# What serves in place of a name that mslab lacks. Many are PyTorch's.
INSTEAD = {
    "optim": "mint.optim",
    "cuda": "set_device",
    "save": "save_checkpoint",
    "no_grad": "ops.stop_gradient",
    "Model.evaluate": "Model.eval",
    "load_checkpoint_async": "load_checkpoint",
    "train.load_checkpoint_async": "train.load_checkpoint",
    "ops.Im2Col": "ops.unfold",
    "ops.Col2Im": "ops.fold",
    "ops.GridSampler2D": "ops.grid_sample",
    "Tensor.register_hook": "ops.HookBackward",
    "mint.nn.Module": "nn.Cell",
    "mint.nn.Sequential": "nn.SequentialCell",
    "mint.optim.lr_scheduler": "experimental.optim.lr_scheduler",
    "nn.Module": "nn.Cell",
    "nn.Sequential": "nn.SequentialCell",
    "nn.ModuleList": "nn.CellList",
    "nn.functional": "mint.nn.functional",
    "dataset.DataLoader": "dataset.GeneratorDataset",
}

# Where a name is looked for when it was asked of the wrong module.
SEARCHED = (
    "nn",
    "ops",
    "train",
    "",
    "dataset",
    "dataset.vision",
    "dataset.transforms",
    "common.initializer",
)

# The classes whose missing methods are explained too.
CLASSES = ("Tensor", "Model", "nn.Cell", "dataset.Dataset")
