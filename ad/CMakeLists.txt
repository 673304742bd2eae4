adjoin_layer(ad adjoin_rules)
