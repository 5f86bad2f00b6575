"""Compile every kernel into one piece of machine code, and write it to standard output."""

import importlib
import inspect
import json
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba import cfunc, types

from mslab.kernels import library, machine, native
from mslab.kernels.native import bounds
from mslab.kernels.native.kernel import OPTIONS, exported


def _translate(function: Callable[..., Any]) -> Any:
    """numba turns Python into LLVM's language."""
    annotations = [each.annotation for each in inspect.signature(function).parameters.values()]
    signature = types.void(*[types.int64 if kind is int else kind for kind in annotations])
    compiled = cfunc(signature, **OPTIONS)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = f"mslab_{function.__name__}"
    return module


def _optimise(module: Any, target: Any) -> None:
    for each in [*module.functions, *module.global_variables]:
        if not each.is_declaration and not each.name.startswith("mslab_"):
            each.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False  # the kernels do that themselves
    llvm.set_option("", "-unroll-runtime=false")  # their loops are short, and already long inside
    llvm.set_option("", "-disable-lsr")  # it would chain the rows' addresses, one after the other
    builder = llvm.create_pass_builder(target, tuning)
    builder.getModulePassManager().run(module, builder)


def build() -> tuple[Any, dict[str, list[str]]]:
    llvm.add_symbol("mslab_checked", 1)  # numba links what it translates, though we never run that
    for found in pkgutil.iter_modules(native.__path__):
        if found.name != "build":
            importlib.import_module(f"{native.__name__}.{found.name}")
    module = _translate(exported[0])
    for function in exported[1:]:
        module.link_in(_translate(function))
    parameters = {each.__name__: list(inspect.signature(each).parameters) for each in exported}
    if machine.CHECKED:
        module.link_in(llvm.parse_assembly(bounds.SOURCE))
        parameters["watch"] = ["ranges"]
    _optimise(module, library.target_machine())
    missing = [f.name for f in module.functions if f.is_declaration and f.name[:5] != "llvm."]
    if missing:
        raise RuntimeError(f"The kernels must stand alone, but they call {missing}.")
    return module, parameters


if __name__ == "__main__":
    module, parameters = build()
    code = library.target_machine().emit_object(module)
    sys.stdout.flush()
    sys.stdout.buffer.write(library.START + json.dumps(parameters).encode() + b"\n" + code)
