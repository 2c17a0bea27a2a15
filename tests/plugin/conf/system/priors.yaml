name: priors
_target_: own_parts.Priors
