"""Face tracking of several video ranges at once, in torch, with the frames on the device."""
