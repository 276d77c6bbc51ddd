"""Restored connectors join the editor's schema."""

from tests.integration.test_editors import errors_in


def test_a_restored_connector_has_its_options(hosted):
    hosted.pz("editor", "setup", env={"PYTHONPATH": ""})
    assert errors_in(hosted / "connections.yml") == []
    (error,) = errors_in(hosted.append("connections.yml", "  pasword: x\n") / "connections.yml")
    assert "pasword" in error
