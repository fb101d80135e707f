"""The registry of panes, keyed by their command-line names."""

from regstudio.figures import (
    adjusted_means,
    autocorrelation,
    bias_variance,
    coefficients,
    comparison,
    diagnostics,
    effect,
    fit,
    inspection,
    log,
    loss,
    overview,
    parameters,
    penalty_path,
    predicted,
    residuals,
    slices,
    surface,
    surface_3d,
)
from regstudio.figures.classification import calibration, confusion, roc
from regstudio.figures.network import activations, diagram, norms, units

PANES = {
    pane.name: pane
    for pane in (
        fit.PANE,
        predicted.PANE,
        roc.PANE,
        calibration.PANE,
        confusion.PANE,
        loss.PANE,
        parameters.PANE,
        log.PANE,
        surface.PANE,
        surface_3d.PANE,
        slices.PANE,
        diagram.PANE,
        units.PANE,
        norms.PANE,
        activations.PANE,
        penalty_path.PATH_PANE,
        penalty_path.CROSS_VALIDATION_PANE,
        bias_variance.PANE,
        effect.PANE,
        coefficients.PANE,
        adjusted_means.MEANS_PANE,
        adjusted_means.CONTRASTS_PANE,
        residuals.FITTED_PANE,
        residuals.FEATURE_PANE,
        diagnostics.QQ_PANE,
        diagnostics.SCALE_LOCATION_PANE,
        diagnostics.LEVERAGE_PANE,
        autocorrelation.PANE,
        inspection.IMPORTANCE_PANE,
        inspection.DEPENDENCE_PANE,
        overview.PANE,
        comparison.RANKING_PANE,
        comparison.SWEEP_PANE,
    )
}
