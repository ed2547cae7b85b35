from hypothesis import Phase, settings

# Many examples fit a model or run the command, so shrinking a failure would take minutes.
settings.register_profile("unshrunk", phases=[Phase.explicit, Phase.generate])
settings.load_profile("unshrunk")
