adjoin_layer(ir)
