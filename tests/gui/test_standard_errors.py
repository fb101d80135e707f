"""Choosing clustered and Newey-West errors in the window."""

import numpy as np
import polars as pl

from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.fit_result import get_fit_result


def get_covariance_name(user):
    return get_fit_result(user.session.run).inference.covariance_spec.name


def test_diagnose_offers_clustering_and_results_changes_it(user, tmp_path):
    generator, groups = np.random.default_rng(0), np.arange(200) // 10
    x, noise = generator.normal(size=(2, 200))
    y = x + noise + 2 * generator.normal(size=20)[groups]
    pl.DataFrame({"subject": groups, "x": x, "y": y}).write_csv(path := tmp_path / "study.csv")
    user.open_file(path)
    user.select_item(user.get_control("solver"), "exact")
    user.train_model()
    diagnose_view = user.show_view("diagnose")
    assert diagnose_view.pane_grid.find_card("autocorrelation") is not None
    user.click_widget(diagnose_view.cluster_button)
    assert (get_covariance_name(user), len(user.session.runs)) == ("clustered", 1)
    assert not diagnose_view.cluster_button.isVisible()

    picker = user.show_view("results").error_picker
    assert picker.combo_box.value == ErrorChoice(cluster="subject")
    picker.combo_box.setCurrentIndex(picker.combo_box.findText("Newey-West errors"))
    user.select_item(picker.combo_box, picker.combo_box.value)
    user.type_text(picker.lags_box, "3")
    assert get_fit_result(user.session.run).inference.covariance_spec.lags == 3
    assert user.session.project.data.setup.cluster is None
    for _ in range(2):
        user.session.undo_edit()
    user.wait_until_idle()
    assert get_covariance_name(user) == "clustered"
    assert not picker.lags_box.isVisible()

    user.select_item(user.window.data_panel.role_pickers.holdout_picker, (0.0, 0.2))
    user.train_model()
    user.select_item(picker.combo_box, ErrorChoice())
    user.wait_until(lambda: len(user.session.project.runs) == 3)
    assert get_covariance_name(user) == "classical"
