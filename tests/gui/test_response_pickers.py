from regstudio.gui.advice.feature import AdviceFeature


def test_the_response_controls_follow_the_target(user, tmp_path):
    rows = [
        f"{i + 0.5},{'yes' if i > 11 else 'no'},{'abc'[i % 3]},{i % 5},{i * 7 % 11 + 0.25}"
        for i in range(24)
    ]
    (path := tmp_path / "data.csv").write_text("\n".join(["x,sick,kind,count,y", *rows]))
    user.open_file(path)
    session, panel = user.session, user.window.model_panel
    target_picker = user.window.data_panel.role_pickers.target_picker
    pickers = user.window.data_panel.role_pickers.response_pickers
    assert not pickers.family_picker.isVisible()
    assert not user.get_control("firth").isVisible()

    user.select_item(target_picker, "sick")
    assert pickers.event_label.get_text() == "yes, not no"
    assert not user.get_control("loss").isVisible()
    user.click_widget(pickers.swap_button)
    assert session.next_estimator.design.target.label == "sick = no"
    user.trigger_action("undo")
    assert pickers.event_label.get_text() == "yes, not no"

    user.select_item(pickers.link_picker, "probit")
    user.select_item(user.get_control("solver"), "exact")
    assert user.get_control("solver").currentText() == "Newton's method"
    run = user.train_model()
    assert (run.outcome, run.method_label) == ("separated", "probit, Newton")
    assert user.window.run_list.status_panel.property("role") == "warning"
    user.click_widget(user.window.findChild(AdviceFeature).apply_button)
    user.finish_training()
    assert (pickers.link_picker.value, session.project.options.firth) == ("logit", True)
    user.click_widget(user.get_control("firth"))
    assert not session.project.options.firth

    user.select_item(target_picker, "kind")
    assert "3 labels" in panel.status_label.text()
    user.select_item(pickers.level_picker, "b")
    assert session.next_estimator.design.target.label == "kind is b = 1"

    user.select_item(target_picker, "count")
    user.select_item(pickers.family_picker, "poisson")
    user.select_item(pickers.exposure_picker, "y")
    assert session.next_estimator.design.target.label == "count / y"
    user.select_item(pickers.family_picker, "quantile")
    user.type_text(pickers.quantile_editor.control, "0.9")
    assert session.next_estimator.design.family.quantile == 0.9
    assert not pickers.exposure_picker.isVisible()
