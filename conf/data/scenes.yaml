# The built-in photographs, with the brick wall held out: more natural statistics.
_target_: whybrain.data.sources.Photographs
natural: true
