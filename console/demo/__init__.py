"""The worked example behind `pratique demo`. Each scene is a module with a `play(stage)`."""
