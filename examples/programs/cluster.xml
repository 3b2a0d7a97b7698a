<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- A simulated cluster for SimGrid: 1,024 nodes, each with a link of 100 Gbit/s to one switch. -->
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-1023" speed="1Gf" bw="12.5GBps" lat="0.5us"/>
</platform>
