"""The AG-UI protocol, so that existing chat front ends can talk to a task."""
