"""The shim inside a real nova-scheduler, of the newest and the oldest Nova."""
