"""Finding records by their words and, with a model, by their meaning. It yields only ids."""
