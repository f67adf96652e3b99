"""Each update rule beyond SGD, Momentum and Adam, with settings that make all its terms count."""

from sampan import optimizer as kinds

RULES = {
    "amsgrad": (kinds.Adam, {"beta2": 0.5, "amsgrad": True}),
    "adamax": (kinds.Adamax, {"beta2": 0.5, "epsilon": 0.01}),
    "nadam": (kinds.NAdam, {"beta2": 0.9, "momentum_decay": 2.0, "epsilon": 0.01}),
    "radam": (kinds.RAdam, {"beta2": 0.9, "epsilon": 0.01}),
    "lamb": (kinds.Lamb, {"lamb_weight_decay": 0.1, "epsilon": 0.01}),
    "lars": (kinds.LarsMomentum, {"momentum": 0.5, "lars_coeff": 0.5, "lars_weight_decay": 0.1}),
    "adagrad": (kinds.Adagrad, {"initial_accumulator_value": 0.5, "epsilon": 0.01}),
    "adadelta": (kinds.Adadelta, {"rho": 0.5, "epsilon": 0.01}),
    "rmsprop": (kinds.RMSProp, {"momentum": 0.5, "epsilon": 0.01}),
    "centred_rmsprop": (kinds.RMSProp, {"centered": True, "epsilon": 0.01}),
    "asgd": (kinds.ASGD, {"batch_num": 3}),
    "rprop": (kinds.Rprop, {"learning_rate_range": (0.04, 0.13)}),
}


def build(rule, parameters, **more):
    kind, settings = RULES[rule]
    listed = {"parameter_list" if rule == "lars" else "parameters": parameters}
    return kind(0.1, **listed, **settings, **more)
