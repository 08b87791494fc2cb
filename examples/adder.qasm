// Adds the three bits of a into b, with ripple carries in c. The top carry is left in c[2].
OPENQASM 3.0;
include "stdgates.inc";

gate carry c_in, a, b, c_out {
  ccx a, b, c_out;
  cx a, b;
  ccx c_in, b, c_out;
}

qubit[3] a;
qubit[3] b;
qubit[3] c;

ccx a[0], b[0], c[0];
for int i in [1:2] {
  carry c[i - 1], a[i], b[i], c[i];
}
cx c[1], b[2];
inv @ carry c[0], a[1], b[1], c[1];
cx a[1], b[1];
cx c[0], b[1];
ccx a[0], b[0], c[0];
cx a[0], b[0];
