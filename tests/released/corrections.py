"""The results that a release got wrong, as they are expected today."""


def corrected_decision(decision):
    """A refusal named a closest host although none was large enough."""
    text = decision.get("explanation", "")
    if "Closest:" in text and "even when empty" in text:
        return {key: value for key, value in decision.items() if key != "explanation"}
    return decision


def corrected_report(report):
    """A weigher that was credited with the win was also said to have next to no effect."""
    if not (findings := report["findings"]):
        return report
    lifting = [one for one in findings["impacts"] if one["lifted"]]
    reasons, credited = report["reasons"], {one["step"] for one in findings["critical"] + lifting}
    for step in set(findings["negligible"]) & credited:
        reasons = [
            text.replace(f" {step},", "") if "next to no effect" in text else text
            for text in reasons
        ]
    negligible = [step for step in findings["negligible"] if step not in credited]
    return report | {"reasons": reasons, "findings": findings | {"negligible": negligible}}
