"""A new kind of fix is one module, and one line that lists it."""

from ecgen import fixes
from tests.fixes.toy import ModuleClass
from tests.helpers import BARE, commit_all, easyconfig, entry, git
from tests.support import parsed


def test_a_toy_kind_works_through_knowledge_update_and_json(ecgen, monkeypatch):
    path, site = easyconfig(), ("--knowledge", entry(rest='[[fixes]]\nkind = "module-class"\nto = "lib"'), *BARE)
    commit_all()
    assert "module-class" in ecgen.refuses("update", path, *site)

    monkeypatch.setattr(fixes, "KINDS", [*fixes.KINDS, ModuleClass])
    ecgen("kb", "lint", *site)
    (known,) = ecgen.json("kb", "show", "site-fix", *site)["entries"]
    assert ecgen.one("update", path, "--skip", "module-class:lib", *site)["changes"] == []
    (change,) = ecgen.one("update", path, *site)["changes"]
    assert [change] == known["fixes"]
    assert (change["id"], change["kind"], change["value"]) == ("site-fix", "module-class", "lib")
    assert parsed(path)["moduleclass"] == "lib"
    assert "module-class lib: Fails at our site" in git("log", "-1")
    assert ecgen.one("update", path, *site)["changes"] == []
