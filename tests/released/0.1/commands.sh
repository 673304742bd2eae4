#!/bin/sh
# A script written against release 0.1's command line. $1 is a folder that it may write.
set -eu
file=$1/scale.ir
cat >"$file" <<'END'
func @scale(%x: f64[::1], %k: f64) -> f64 {
  %first = load %x[0]
  %y = mul %first, %k
  store %x[1], %y
  return %y
}
END
adjoin --version >/dev/null
adjoin --help >/dev/null
adjoin check operations.ir "$file" >/dev/null
test "$(adjoin run - '[2, 0]' 3 <"$file")" = 'result = 6.0
x = [2.0, 6.0]'
test "$(adjoin grad "$file" '[2, 0]' 3 -f scale --wrt k --seed 2 --strict --tape-budget 1M)" = 'result = 6.0
x = [2.0, 6.0]
d/dk = 4.0'
adjoin explain "$file" --function scale --mode split >/dev/null
for form in ir primal derivative llvm asm; do adjoin emit $form "$file" >/dev/null; done
test "$(adjoin precompile "$file" --mode primal --mode forward --mode reverse -o "$1/app.bundle" | sort | xargs)" = \
  'scale.forward scale.primal scale.reverse'
for action in list size verify clear; do adjoin cache $action >/dev/null; done
adjoin run "$file" '[]' 3 2>/dev/null || test $? = 1
adjoin frobnicate 2>/dev/null || test $? = 2
