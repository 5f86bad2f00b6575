"""`show_jobs`: training jobs in a notebook."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mslab_widgets.common.frontend import in_notebook

if TYPE_CHECKING:
    from mslab.cloud.locations import Address


def show_jobs(
    code_dir: Address = "",
    boot_file: Address = "",
    *,
    train_url: Address = "",
    data_url: Address = "",
    hyperparameters: Mapping[str, Any] | None = None,
    time_limit: float | str = "",
    scheduler: str = "",
) -> None:
    """A form that submits training jobs, their table, and the live log and loss of one of them.

    The arguments only fill in the form: see `mslab.cloud.jobs.submit`. Outside a notebook, this
    prints the table.
    """
    from mslab.cloud import job_command, keys
    from mslab.cloud.jobs import checks

    if not in_notebook():
        job_command.main(["list"])
        return
    from mslab_widgets.jobs.view import JobsView

    lines = (f"{k}={v}" for k, v in checks.hyperparameters(hyperparameters).items())
    form = {
        "code_dir": code_dir,
        "boot_file": boot_file,
        "data_url": data_url,
        "train_url": train_url,
        "hyperparameters": "\n".join(lines),
        "time_limit": time_limit,
        "scheduler": scheduler,
    }
    JobsView({name: keys.hide(str(value or "")) for name, value in form.items()}).start()
