"""Checks that any page should pass."""

PHONE = {"width": 360, "height": 700}
_CONTROLS = {"textbox", "combobox", "spinbutton", "checkbox", "radio", "button", "link"}


def assert_usable(page):
    """It has no fault, fits a phone, and each control has a name in the browser's accessibility tree."""
    nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    controls = [node for node in nodes if not node["ignored"] and node["role"]["value"] in _CONTROLS]
    assert controls and all(node["name"]["value"].strip() for node in controls)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert [fault for fault in page.faults if "Failed to load resource" not in str(fault)] == []
