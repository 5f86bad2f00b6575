"""`mslab run` and `%load_ext mslab`, in real processes."""

import os
import subprocess
import sys
from importlib.metadata import version
from textwrap import dedent

import pytest

import mslab
from mslab._base import cli

RUN = [sys.executable, "-m", "mslab", "run"]


def start(command, folder, typed="", **environment):
    environment = os.environ | environment | {"PYTHONUTF8": "1"}
    done = subprocess.run(
        command, cwd=folder, input=typed, env=environment, capture_output=True, encoding="utf-8"
    )
    return done.returncode, done.stdout, done.stderr


PROGRAMS = {
    "surroundings": """
        import atexit, os, pickle, sys, sibling
        class Own: pass
        print(sys.argv, __name__, __file__, __spec__, __package__, sys.path[0], input())
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own())))))
        sys.exit(3)
    """,
    "exception": """
        import sibling
        try:
            sibling.fail()
        except KeyError as error:
            raise ValueError("第二") from error
    """,
    "syntax_error": "def broken(:",
    "exit_with_text": "raise SystemExit('no data')",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_script_cannot_tell_it_from_python(name, tmp_path):
    (folder := tmp_path / "my 实验").mkdir()
    (folder / "sibling.py").write_text("def fail():\n    return {}[1]\n")
    (folder / "main.py").write_text(dedent(PROGRAMS[name]), encoding="utf-8-sig", newline="\r\n")
    words = [os.path.join("my 实验", "main.py"), "--help", "-m", "two words"]
    expected = start([sys.executable, *words], tmp_path, "typed\n")
    assert expected[0] != 0
    assert start([*RUN, *words], tmp_path, "typed\n") == expected


def test_modules_folders_and_lines_of_code_run_too(tmp_path):
    code = "import sys, mindspore; print(mindspore.Tensor(7), __name__, sys.argv[1:])"
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / "__main__.py").write_text(code)
    for words in (["-m", "tool"], ["tool"], ["-c", code]):
        assert start([*RUN, *words, "-x"], tmp_path) == (0, "7 __main__ ['-x']\n", "")


def test_the_debugger_stops_inside_construct(tmp_path):
    program = """\
        import mindspore as ms
        class Net(ms.nn.Cell):
            def construct(self, x):
                x = x * 21
                {}
                return x
        Net()(ms.Tensor([2]))
    """
    (tmp_path / "stops.py").write_text(dedent(program).format("breakpoint()"))
    (tmp_path / "plain.py").write_text(dedent(program).format("pass"))
    assert "[42]" in start([*RUN, "stops.py"], tmp_path, "print(x)\nc\n")[1]
    assert "[42]" in start([*RUN, "-m", "pdb", "plain.py"], tmp_path, "b 6\nc\nprint(x)\nq\n")[1]


@pytest.fixture
def installed(tmp_path):
    """The environment of someone who has another package called mindspore."""
    (tmp_path / "site" / "mindspore").mkdir(parents=True)
    (tmp_path / "site" / "mindspore" / "__init__.py").write_text("Tensor = 'the installed one'")
    return {"PYTHONPATH": str(tmp_path / "site")}


def test_spawned_children_get_mslab_too(tmp_path, installed):
    program = """
        import multiprocessing
        from mindspore.common.tensor import Tensor
        def double(x):
            return x + Tensor([1, 2])
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(double, [Tensor([1, 2])]).get(60))
    """
    (tmp_path / "main.py").write_text(dedent(program))
    assert start([*RUN, "main.py"], tmp_path, **installed) == (0, "[2 4]\n", "")


def test_only_the_extension_shadows_an_installed_mindspore(tmp_path, installed):
    program = """
        import sys, mslab
        from IPython.core.interactiveshell import InteractiveShell
        cell = InteractiveShell(colors="nocolor").run_cell
        cell("%load_ext mslab")
        cell("from mindspore import Tensor; print(Tensor.__module__)")
        cell("%unload_ext mslab")
        cell("from mindspore import Tensor; print(Tensor)")
        cell("%load_ext mslab")
    """
    command = [sys.executable, "-c", dedent(program)]
    lines = start(command, tmp_path, IPYTHONDIR=str(tmp_path), **installed)[1].splitlines()
    assert lines[:2] == ["mslab.tensor", "the installed one"]
    assert any("RuntimeError" in line and "Restart the kernel" in line for line in lines)


def test_importing_mslab_loads_nothing_heavy_and_no_alias(tmp_path):
    heavy = {"mindspore", "numba", "PIL", "matplotlib", "IPython", "pooch", "tqdm"}
    code = f"import sys, mslab; print({heavy} & set(sys.modules))"
    assert start([sys.executable, "-c", code], tmp_path) == (0, "set()\n", "")


@pytest.mark.parametrize(
    ("words", "advice"),
    [([], "name the script"), (["gone.py"], "cannot open"), (["a.ipynb"], "%load_ext mslab")],
)
def test_nothing_to_run(words, advice, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["run", *words])
    assert advice in capsys.readouterr().err


def test_the_command_explains_itself(capsys):
    statuses = [cli.main(words) for words in (["--help"], ["--version"], ["rnu"], ["train.py"])]
    output = capsys.readouterr()
    assert statuses == [0, 0, 2, 2]
    assert "run       Run a MindSpore program unchanged." in output.out
    assert output.out.endswith(f"mslab {mslab.__version__}\n")
    assert mslab.__version__ == version("mslab")
    assert "`mslab run`?" in output.err
    assert "`mslab run train.py`?" in output.err


def test_unbuffered_output_is_out_before_a_crash(tmp_path):
    crash = ["-c", "import os; print('so far'); os._exit(5)"]
    assert start([*RUN, "-u", *crash], tmp_path, PYTHONUNBUFFERED="") == (5, "so far\n", "")
