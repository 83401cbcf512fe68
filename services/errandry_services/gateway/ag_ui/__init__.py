"""The AG-UI protocol, so that existing chat front ends can hold a conversation."""
