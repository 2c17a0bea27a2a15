name: scaled
_target_: own_parts.ScaledHead
scale: 1.0
