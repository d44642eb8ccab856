---
millrace_host: "{{ millrace_address | regex_replace('^(.*:.*)$', '[\\1]') }}"

# The ZooKeeper hosts, by id. A role's defaults are not among another host's variables.
millrace_ensemble: >-
  {%- set members = {} -%}
  {%- for host in groups.zookeeper | default([]) | map('extract', hostvars) -%}
  {%- set address = host.millrace_address | default(host.ansible_host) | default(host.inventory_hostname) -%}
  {{- members.update({host.millrace_id: address | regex_replace('^(.*:.*)$', '[\\1]')}) or '' -}}
  {%- endfor -%}
  {{ members }}
