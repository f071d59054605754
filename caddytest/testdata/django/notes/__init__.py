"""One model, whose primary key is free text, so that the admin's URLs hold awkward names."""
