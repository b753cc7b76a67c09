def test_a_large_drift_that_noise_may_explain_is_a_caution(run):
    for drift, is_steady, is_said in ((0.52, None, True), (0.05, True, False), (None, None, False)):
        run.receipt["steady"] = {"drift": drift, "is_steady": is_steady, "reason": None}
        text = run.page().text
        assert ("Not shown to be steady" in text, "drifted by +52%" in text) == (is_said, is_said)
