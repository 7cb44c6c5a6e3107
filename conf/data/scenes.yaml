# The built-in photographs in four quarter turns, with the brick wall held out: more natural statistics.
_target_: whybrain.data.sources.Photographs
natural: true
