"""`redraft tenant`: commands that change a tenant go through Kafka, with who and why."""

from cyclopts import App

tenant = App(name="tenant", help="Inspect and steer tenants.", help_format="plaintext")

_COMMANDS = {
    "list": ("inspect:list_", "List the tenants, with their mistakes."),
    "show": ("inspect:show", "Show a tenant's rule, counts and checkpoints."),
    "history": ("inspect:history", "List a tenant's revisions and the commands that it was given."),
    "pending": ("review:pending", "List the revisions that wait for approval, with their evidence."),
    "set-rule": ("steer:set_rule", "Start a tenant's model again from another rule."),
    "freeze": ("steer:freeze", "Stop a tenant's learning. It still predicts and counts."),
    "unfreeze": ("steer:unfreeze", "Let a frozen tenant learn again."),
    "approve": ("review:approve", "Put a pending revision into force."),
    "reject": ("review:reject", "Turn a pending revision down."),
    "rollback": ("steer:rollback", "Return a tenant's rule and learner to a checkpoint."),
    "reset": ("steer:reset", "Start a tenant's models again from the configuration."),
    "retry": ("steer:retry", "Open a tenant's models that were set aside after an error."),
    "export": ("carry:export", "Write a tenant's setup, models and counts to a file."),
    "import": ("carry:import_", "Make a tenant from an exported file."),
    "delete": ("steer:delete", "Erase a tenant's state for good."),
}
for order, (name, (function, summary)) in enumerate(_COMMANDS.items()):
    tenant.command(f"{__name__}.{function}", name=name, help=summary, sort_key=order)
