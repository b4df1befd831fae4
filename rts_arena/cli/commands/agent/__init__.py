"""`rts agent`: creating, checking, serving and registering agents."""
