"""Term tests, adjusted means and effect plots in the Results view."""

from regstudio.analysis import results
from tests.analysis.test_likelihood_results import FRAME
from tests.analysis.test_term_tests import make_frame


def test_adjusted_means_need_no_refit_and_are_undone(user, tmp_path):
    make_frame().select("x", "g", "y").write_csv(tmp_path / "groups.csv")
    user.open_file(tmp_path / "groups.csv")
    user.select_item(user.get_control("solver"), "exact")
    recording, view = user.train_model().recording, user.show_view("results")
    assert [row[0] for row in view.cards["terms"].view.table.rows] == ["x", "g"]
    assert not view.cards["contrasts"].isVisible()

    user.select_item(view.means_picker, "g")
    assert user.session.run.recording is recording
    assert [row[0] for row in view.cards["means"].view.table.rows] == ["a", "b", "c"]
    assert view.cards["contrasts"].isVisible()
    assert "Tukey" in view.cards["means"].note_label.text()
    view.pages.show_page("effects")
    user.wait_until_idle()
    cards = view.pages.pane_grid.cards
    assert [card.pane.name for card in cards] == ["effect", "coefficients", "means", "contrasts"]
    assert all(card.figure.plots for card in cards)

    user.session.undo_edit()
    user.wait_until_idle()
    assert view.means_picker.value == ""
    assert len(view.pages.pane_grid.cards) == 2

    user.session.apply_edit("", user.session.project.with_options(terms="x"))
    user.wait_until_idle()
    user.train_model()
    assert not view.pages.tabBar().isVisible()
    assert not view.cards["means"].isVisible()
    assert view.cards["coefficients"].isVisible()


def test_slow_tables_of_a_likelihood_are_computed_on_request(user, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "_MAX_EAGER_COST", 0)
    FRAME[["x", "g", "event"]].to_csv(tmp_path / "events.csv", index=False)
    user.open_file(tmp_path / "events.csv")
    user.select_item(user.get_control("solver"), "exact")
    user.train_model()
    view = user.show_view("results")
    assert view.cards["ratios"].title_label.text() == "Odds ratios"
    assert not view.cards["terms"].isVisible()
    view.deferred_tables.button.click()
    user.wait_until_idle()
    user.select_item(view.means_picker, "g")
    assert view.cards["terms"].view.table.header[2] == "χ²"
    assert view.cards["marginal_effects"].isVisible()
    assert not view.deferred_tables.isVisible()
