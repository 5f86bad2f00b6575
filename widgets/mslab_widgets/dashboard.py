"""The callback that shows a training run while it happens."""

from typing import Any

from mslab.debug import History, TrainingRecorder
from mslab_widgets.frame import loss_text
from mslab_widgets.frontend import in_notebook


class Dashboard(TrainingRecorder):
    """Draw the loss and each layer's gradients while `model.train` runs.

    Use it as `model.train(epochs, dataset, callbacks=[Dashboard()])`. When training ends, a still
    picture takes its place. Outside a notebook it is a progress bar. The numbers behind it stay
    in `history`.
    """

    def show_begin(self) -> None:
        self._view: Any = None
        if in_notebook():
            from mslab_widgets.live import LiveView

            self._view = LiveView(self.history)
        else:
            self._view = _TerminalView(self.history)

    def show_progress(self) -> None:
        self._view.refresh()

    def show_end(self) -> None:
        view, self._view = self._view, None
        if view is not None:
            view.close()


class _TerminalView:
    def __init__(self, history: History) -> None:
        from tqdm import tqdm

        self.history = history
        self.bar = tqdm(total=history.total_steps, unit="step", dynamic_ncols=True, miniters=1)

    def refresh(self) -> None:
        history, bar = self.history, self.bar
        bar.set_description(f"epoch {history.epoch}/{history.total_epochs}", refresh=False)
        if history.loss.steps:
            bar.set_postfix_str(loss_text(history), refresh=False)
        bar.update(history.loss.steps - bar.n)

    def close(self) -> None:
        self.refresh()
        self.bar.close()
