"""What `errandry up` is made of: private servers, the local model, and the supervision of every role."""
