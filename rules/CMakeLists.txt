adjoin_layer(rules adjoin_ir)
