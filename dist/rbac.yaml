---
# A namespace for Sybra's pods, the policy that closes their network, and the least that an owner of
# sessions needs there. Bind the role to your own users, or use the service account.
apiVersion: v1
kind: Namespace
metadata:
  name: sybra
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sybra-closed
  namespace: sybra
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: sybra
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sybra-owner
  namespace: sybra
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [sybra-closed]
    verbs: [get]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sybra-owner
  namespace: sybra
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sybra-owner
  namespace: sybra
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sybra-owner
subjects:
  - kind: ServiceAccount
    name: sybra-owner
    namespace: sybra
