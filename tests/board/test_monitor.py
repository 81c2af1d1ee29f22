from affectune.board import monitor
from affectune.core.errors import log
from affectune.core.profiles import Profile


def test_a_broken_budget_is_named_once(monkeypatch):
    warnings = []
    monkeypatch.setattr(monitor, "CHECK_SECONDS", 1e-9)
    monkeypatch.setattr(log, "warning", warnings.append)
    budgets = monitor.Budgets(Profile(memory_mb=1, cpu_percent=25_600))
    budgets.check()
    budgets.check()
    assert len(warnings) == 1 and "memory_mb" in warnings[0]
