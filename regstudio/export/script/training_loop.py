"""A script's descent loop: batches, learning rates, branches and early stopping."""

from collections.abc import Callable
from dataclasses import dataclass

from regstudio.export.script.losses import add_loss_code
from regstudio.export.script.source import SourceBuilder, extract_function_source, indent_lines
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import Plan
from regstudio.training.run import Run

_ROUNDING_COMMENT = (
    "# This optimizer magnifies rounding where a gradient is 0, so late digits may differ."
)
_BATCH_CODE = '''
def get_batch(step, size):
    """Return the row indices of `step`. Each epoch has a new permutation of the training rows."""
    epoch, index = divmod(step, -(-len(shuffle_rows(0)) // size))
    return shuffle_rows(epoch)[index * size : (index + 1) * size]
'''


@dataclass(frozen=True)
class LoopCode:
    """The model-specific code of a training loop."""

    generate_setup: Callable[[Plan], list[str]]
    """Returns the lines that initialize the optimizer."""
    generate_update: Callable[[Plan, str], list[str]]
    """Returns the lines of one update at `rate`, given the code for the batch's rows."""
    validation_loss: str
    """In the user's units."""
    save_best: str = "best = w"
    restore_best: str = "w = best"


def add_descent(
    source: SourceBuilder,
    run: Run,
    eta_code: str,
    gradient_code: str,
    unit_code: str,
    huber_delta: float,
    post_update_code: str = "",
) -> None:
    """Add gradient descent in NumPy, starting from `w`.

    `eta_code` computes the linear predictor of `rows`. `gradient_code` computes the gradient from
    `slopes`, each row's derivative of the loss. `unit_code` converts a loss to the user's units.
    """
    loss_code = add_loss_code(source, run, eta_code, huber_delta)
    is_weighted = run.design.weights is not None
    source.add_block(
        "def compute_gradient(w, rows):",
        indent_lines(
            *loss_code.definitions,
            f"slopes = {loss_code.derivative}"
            + " * weights[rows] / weights[train].mean()" * is_weighted,
            f"return {gradient_code}",
        ),
    )
    if _uses_early_stopping(run):
        template = "np.average({}, weights=weights[rows])" if is_weighted else "np.mean({})"
        source.add_block(
            "def compute_loss(w, rows):",
            indent_lines(
                *loss_code.definitions, f"return {template.format(loss_code.value)}{unit_code}"
            ),
        )

    def generate_setup(plan: Plan) -> list[str]:
        optimizer = OPTIMIZERS[plan.optimizer]
        if plan.optimizer == "plain":
            return []
        source.add_block(extract_function_source(optimizer.apply_update, plan.optimizer))
        lines = [f"slots, t = {tuple(map(float, optimizer.initial_slot_values))}, 0"]
        return lines if optimizer.compute_stability_limit else [_ROUNDING_COMMENT, *lines]

    def generate_update(plan: Plan, rows_code: str) -> list[str]:
        if plan.optimizer == "plain":
            return [f"w = w - rate * compute_gradient(w, {rows_code})", post_update_code]
        mu = plan.momentum if OPTIMIZERS[plan.optimizer].uses_momentum else None
        call = f"{plan.optimizer}(w, compute_gradient(w, {rows_code}), slots, rate, t, mu={mu!r})"
        return ["t += 1", f"w, slots = {call}", post_update_code]

    validation_loss = 'compute_loss(w, partition == "validation")'
    add_training_loop(source, run, LoopCode(generate_setup, generate_update, validation_loss))


def add_training_loop(source: SourceBuilder, run: Run, loop_code: LoopCode) -> None:
    stops_early = _uses_early_stopping(run)
    end = run.last_step if stops_early else run.final_step
    ends = [*(segment.last_step for segment in run.segments if segment.last_step < end), end]
    first_step, optimizer = 0, None
    for last_step in ends:
        plan = run.get_estimator_at(last_step).plan
        assert plan is not None
        lines = [f"# From step {first_step:,} on, the run had these settings."] * bool(first_step)
        lines += loop_code.generate_setup(plan) if plan.optimizer != optimizer else []
        rate = f"rate = {_generate_learning_rate(plan)}"
        body = loop_code.generate_update(plan, _generate_batch_rows(source, plan))
        if plan.schedule == "constant":
            lines.append(rate)
        else:
            body.insert(0, rate)
        if stops_early:
            lines += ["best_loss, wait_count = np.inf, 0"]
            body += _generate_early_stopping(run, plan, loop_code)
            last_step = plan.step_limit if run.outcome == "stopped_early" else last_step
        steps = f"{first_step}, {last_step}" if first_step else last_step
        source.add_block(*lines, f"for step in range({steps}):", indent_lines(*body))
        first_step, optimizer = last_step, plan.optimizer
    if stops_early and run.estimator.options.restore_best:
        source.add_block(loop_code.restore_best)


def _uses_early_stopping(run: Run) -> bool:
    """Return whether the script determines its final step. For a branch, the step is fixed."""
    is_monitored = run.best_step is not None and run.outcome not in ("diverged", "converged")
    return is_monitored and not run.segments


def _generate_learning_rate(plan: Plan) -> str:
    progress = f"step / {max(plan.step_limit, 1)}"
    return {
        "constant": f"{plan.learning_rate!r}",
        "cosine": f"{plan.learning_rate!r} * (1 + np.cos(np.pi * {progress})) / 2",
        "step": f"{plan.learning_rate!r} * 0.5 ** int({progress} * 6)",
    }[plan.schedule]


def _generate_batch_rows(source: SourceBuilder, plan: Plan) -> str:
    if plan.is_full_batch:
        return "train"
    source.add_imports("from functools import lru_cache")
    source.add_block(
        "@lru_cache(2)",
        "def shuffle_rows(epoch):",
        f"    generator = np.random.default_rng([{plan.seed}, epoch])",
        "    return generator.permutation(np.flatnonzero(train))",
    )
    source.add_block(_BATCH_CODE)
    return f"get_batch(step, {plan.batch_size})"


def _generate_early_stopping(run: Run, plan: Plan, loop_code: LoopCode) -> list[str]:
    options = run.estimator.options
    margin = f" - {options.min_delta!r}" * bool(options.min_delta)
    lines = [
        "# Early stopping, which compares in float32 as Keras does.",
        f"validation_loss = float(np.float32({loop_code.validation_loss}))",
        f"if validation_loss < best_loss{margin}:",
        indent_lines(
            "best_loss, wait_count = validation_loss, 0", loop_code.save_best * options.restore_best
        ),
        f"elif (wait_count := wait_count + 1) >= {options.patience}:",
        indent_lines('print(f"Stopped early at step {step + 1}.")', "break"),
    ]
    if plan.is_full_batch:
        return lines
    return [f"if (step + 1) % {plan.steps_per_epoch} == 0:", indent_lines(*lines)]
